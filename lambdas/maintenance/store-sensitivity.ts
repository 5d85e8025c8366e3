import { bindParams } from '../../pipeline/params.ts';
import { nodeOf, type Plan } from '../../pipeline/plan.ts';
import { currentTables } from '../lake/rename.ts';
import { followsMarks } from '../lake/sensitivity.ts';
import type { Table } from '../lake/table.ts';
import { Sensitivities } from '../lineage/sensitivity.ts';
import type { DatabaseOptions } from '../protocol/database-options.ts';
import { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';

/** Commits a mark that no run has brought to the table yet, so that the files which follow have no bounds. */
export async function storeSensitivity(
  { lake, plan }: { readonly lake: ObjectStore; readonly plan: Plan },
  table: Table,
  database: DatabaseOptions,
): Promise<Table | 'conflict'> {
  const { key, content, state } = table;
  if (!content || nodeOf(plan, key)?.kind !== 'entity' || followsMarks(plan, key, state))
    return table;
  const open = currentTables(lake, plan);
  const sensitive = await Workspace.use({ ...database, bindings: bindParams(plan) }, (workspace) =>
    new Sensitivities(workspace, { plan, table: open }).traced(table, key),
  );
  return table.withSensitivity(sensitive).commit({ operation: 'MARK SENSITIVE' });
}
