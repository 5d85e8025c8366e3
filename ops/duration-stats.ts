import type { Deployment } from './deployment.ts';
import { queryLake } from './query.ts';

/** The percentiles are in seconds, and null for an entity that never succeeded at its first attempt. */
export interface DurationStats extends Record<'p50' | 'p95' | 'p99' | 'max', number | null> {
  readonly entity: string;
  readonly runs: number;
  readonly failures: number;
}

/** A timeout is per attempt, so only first-attempt successes, which hold no waits, are measured. */
export async function durationStats(deployment: Deployment): Promise<DurationStats[]> {
  const { rows } = await queryLake(
    deployment,
    `select entity, count(*) as runs, count(*) filter (status = 'failed') as failures,
      quantile_disc(seconds, 0.5) as p50, quantile_disc(seconds, 0.95) as p95,
      quantile_disc(seconds, 0.99) as p99, max(seconds) as max
    from (select *, if(status = 'succeeded' and attempts = 1, duration_seconds, null) as seconds from ops.runs)
    where attempts > 0 group by entity order by p95 desc, entity`,
  );
  return rows as unknown as DurationStats[];
}
