// DuckDB overshoots its limit by up to as much again, and two Node processes need room too.
const SHARE_OF_MEMORY = 0.4;

/** What DuckDB may use before it spills, in a worker that has this much. */
export function memoryLimitOf(workerMiB: number): number {
  return Math.floor(workerMiB * SHARE_OF_MEMORY);
}
