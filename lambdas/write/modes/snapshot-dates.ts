import { snapshotDatesIn } from '../../sources/snapshot-dates.ts';
import type { Target, WriteBatch } from './write-mode.ts';

/** Every snapshot date that the table has seen, this batch's included, in order. */
export async function snapshotDatesAfter(target: Target, batch: WriteBatch): Promise<string[]> {
  const arrived = batch.snapshotDates ?? (await snapshotDatesIn(target.workspace, batch.rows));
  return [...new Set([...(target.content.snapshotDates ?? []), ...arrived])].sort();
}
