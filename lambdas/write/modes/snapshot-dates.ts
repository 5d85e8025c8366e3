import { SNAPSHOT_DATE } from '../../../pipeline/names.ts';
import type { Workspace } from '../../sql/workspace.ts';
import type { Arrival, Target } from './write-mode.ts';

/** Every snapshot date that the table has seen, this arrival's included, in order. */
export async function snapshotDatesAfter(target: Target, arrival: Arrival): Promise<string[]> {
  const arrived = arrival.snapshotDates ?? (await datesIn(target.workspace, arrival.rows));
  return [...new Set([...(target.content.snapshotDates ?? []), ...arrived])].sort();
}

export async function datesIn(workspace: Workspace, rows: string): Promise<string[]> {
  const dates = await workspace.db.rows<{ date: string }>(
    `select distinct ${SNAPSHOT_DATE}::date as date from ${rows} where ${SNAPSHOT_DATE} is not null`,
  );
  return dates.map(({ date }) => date);
}
