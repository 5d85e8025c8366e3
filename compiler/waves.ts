import type { NodeKey } from '../pipeline/names.ts';

type Graph = ReadonlyMap<NodeKey, readonly NodeKey[]>;

/** Each entity's wave, one after its latest upstream's, or else a cycle as a path. */
export function assignWaves(
  upstreamOf: Graph,
): { waves: Map<NodeKey, number> } | { cycle: NodeKey[] } {
  const waves = new Map<NodeKey, number>();
  let waiting = [...upstreamOf.keys()];
  for (let wave = 1; waiting.length > 0; wave++) {
    const ready = waiting.filter((key) =>
      upstreamOf.get(key)?.every((upstream) => waves.has(upstream)),
    );
    if (ready.length === 0) return { cycle: cycleAmong(waiting, upstreamOf) };
    for (const key of ready) waves.set(key, wave);
    waiting = waiting.filter((key) => !waves.has(key));
  }
  return { waves };
}

/** Each stuck entity waits for another stuck one, so following them must come round. */
function cycleAmong(stuck: readonly NodeKey[], upstreamOf: Graph): NodeKey[] {
  const path: NodeKey[] = [];
  let key = stuck[0] as NodeKey;
  while (!path.includes(key)) {
    path.push(key);
    key = upstreamOf.get(key)?.find((upstream) => stuck.includes(upstream)) as NodeKey;
  }
  return [...path.slice(path.indexOf(key)), key];
}
