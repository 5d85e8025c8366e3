// The difference between two lists of JSON values, which keeps their order.

/** A run of the earlier list's items, or items that it lacks. */
type Segment = { readonly from: number; count: number } | { readonly add: unknown[] };

export type Patch = readonly Segment[];

export function applyPatch(earlier: readonly unknown[], patch: Patch): unknown[] {
  return patch.flatMap((segment) =>
    'add' in segment ? segment.add : earlier.slice(segment.from, segment.from + segment.count),
  );
}

export function patchBetween(earlier: readonly unknown[], later: readonly unknown[]): Patch {
  const texts = earlier.map((item) => JSON.stringify(item));
  const indexOf = new Map(texts.map((text, index) => [text, index]));
  const patch: Segment[] = [];
  for (const item of later) {
    const text = JSON.stringify(item);
    const last = patch.at(-1);
    const from = indexOf.get(text);
    if (last && 'from' in last && texts[last.from + last.count] === text) last.count++;
    else if (from !== undefined) patch.push({ from, count: 1 });
    else if (last && 'add' in last) last.add.push(item);
    else patch.push({ add: [item] });
  }
  return patch;
}
