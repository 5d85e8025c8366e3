import type { Workspace } from '../lambdas/sql/workspace.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import type { Deployment } from './deployment.ts';
import { defineOpsTable } from './ops-table.ts';

const COLUMNS = {
  seq: 'bigint',
  as_of: 'timestamptz',
  kind: 'varchar',
  subject: 'varchar',
  previous: 'varchar',
  current: 'varchar',
  detail: 'varchar',
  run_id: 'varchar',
  decided_by: 'varchar',
  recorded_at: 'timestamptz',
};

/** Creates `ops.provenance`: every change in the health of the feeds, the oldest first. */
export async function defineProvenanceTable(
  workspace: Workspace,
  deployment: Deployment,
): Promise<void> {
  const events = await new Journal(deployment).events();
  const rows = events.map(({ at, by, ...event }, index) => ({
    ...event,
    seq: index + 1,
    asOf: at,
    decidedBy: by,
  }));
  await defineOpsTable(workspace, 'provenance', COLUMNS, rows);
}
