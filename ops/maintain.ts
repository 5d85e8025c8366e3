import { type Maintained, maintainTable } from '../lambdas/maintenance/maintain.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import { selectEntities } from '../pipeline/selection.ts';
import type { Deployment } from './deployment.ts';

export interface MaintainOptions {
  readonly retentionHours: number;
  readonly select?: readonly string[];
}

/** Compacts and vacuums the selected tables, and removes old health records. */
export async function maintainTables(
  deployment: Deployment,
  { retentionHours, select }: MaintainOptions,
): Promise<Maintained[]> {
  const { lake, temporaryFolder: folder } = deployment;
  const plan = await deployment.plan();
  const results: Maintained[] = [];
  for (const { key } of selectEntities(plan, { select }))
    results.push(await maintainTable({ lake, plan }, key, retentionHours, { folder }));
  await new Journal(deployment).tidy(retentionHours);
  return results;
}
