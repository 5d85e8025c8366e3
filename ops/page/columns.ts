import type { Column } from '../../lambdas/lake/delta-actions.ts';
import { currentTables } from '../../lambdas/lake/rename.ts';
import { Sensitivities } from '../../lambdas/lineage/sensitivity.ts';
import { declaredTypeOf, findColumn, toSqlType } from '../../lambdas/sql/types.ts';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import type { Direction, LineageGraph, LineageNode } from '../../pipeline/lineage-graph.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { bindParams } from '../../pipeline/params.ts';
import { entityOf, nodeOf, type Plan } from '../../pipeline/plan.ts';
import { isSensitive } from '../../pipeline/sensitive.ts';
import type { Deployment } from '../deployment.ts';
import type { ColumnView } from './model.ts';

/** Of a table or a view. A view stores nothing, so only its columns' names and lineage are known. */
export async function columnsOf(
  deployment: Deployment,
  plan: Plan,
  lineage: LineageGraph,
  key: EntityKey,
): Promise<ColumnView[]> {
  const describe = nodeOf(plan, key) && (await describerOf(deployment, plan, key));
  const reached = (column: LineageNode, direction: Direction): string[] =>
    lineage.reach(column, direction).map(({ id }) => id);
  return lineage.columnsOf(key).map((column) => ({
    name: column.name,
    description: column.description,
    sensitive: false,
    ...describe?.(column.name),
    upstream: reached(column, 'upstream'),
    downstream: reached(column, 'downstream'),
  }));
}

async function describerOf(
  { lake, temporaryFolder: folder }: Deployment,
  plan: Plan,
  key: EntityKey,
): Promise<(name: string) => Pick<ColumnView, 'type' | 'sensitive'>> {
  const table = currentTables(lake, plan);
  const stored = (await table(key)).content?.columns ?? [];
  const { source } = entityOf(plan, key);
  const declared = 'reading' in source ? source.reading.columns : [];
  const sensitive = await Workspace.use({ folder, bindings: bindParams(plan) }, (workspace) =>
    new Sensitivities(workspace, { plan, table }).of(key),
  );
  return (name) => {
    const column = findColumn(stored, name);
    return {
      type: column ? typeNameOf(column) : declared.find((one) => one.name === name)?.type,
      sensitive: isSensitive(sensitive, name),
    };
  };
}

function typeNameOf(column: Column): string {
  return typeof column.type === 'string' ? declaredTypeOf(column) : toSqlType(column.type);
}
