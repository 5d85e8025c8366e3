import { SNAPSHOT_DATE } from '../../pipeline/names.ts';
import type { Workspace } from '../sql/workspace.ts';

export async function snapshotDatesIn(workspace: Workspace, rows: string): Promise<string[]> {
  const dates = await workspace.db.rows<{ date: string }>(
    `select distinct ${SNAPSHOT_DATE}::date as date from ${rows} where ${SNAPSHOT_DATE} is not null`,
  );
  return dates.map(({ date }) => date);
}
