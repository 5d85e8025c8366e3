import { createHash } from 'node:crypto';

/** Gives a function that draws whole numbers below a limit. The same seed gives the same draws. */
export function seededDraws(seed: number | string): (limit: number) => number {
  let draws = 0;
  return (limit) =>
    createHash('sha256').update(`${seed}/${draws++}`).digest().readUInt32BE() % limit;
}
