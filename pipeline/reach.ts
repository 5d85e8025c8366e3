/** The roots, and all that a walk from them comes to. */
export function reach<Key>(
  roots: readonly Key[],
  neighboursOf: (key: Key) => readonly Key[],
): Set<Key> {
  const reached = new Set(roots);
  // A set's iterator also visits what is added on the way.
  for (const key of reached) for (const next of neighboursOf(key)) reached.add(next);
  return reached;
}
