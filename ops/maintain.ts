import { type Maintained, maintainTable } from '../lambdas/maintenance/maintain.ts';
import { tidyExports } from '../lambdas/tasks/exports/tidy-exports.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import { selectTables } from '../pipeline/selection.ts';
import type { Deployment } from './deployment.ts';

export interface MaintainOptions {
  readonly retentionHours: number;
  readonly select?: readonly string[];
  readonly exclude?: readonly string[];
}

/** Compacts and vacuums the selected tables, and removes what health and exports no longer need. */
export async function maintainTables(
  deployment: Deployment,
  { retentionHours, select, exclude }: MaintainOptions,
): Promise<Maintained[]> {
  const { lake, temporaryFolder: folder } = deployment;
  const plan = await deployment.plan();
  const results: Maintained[] = [];
  for (const { key } of selectTables(plan, { select, exclude }))
    results.push(await maintainTable({ lake, plan }, key, retentionHours, { folder }));
  await new Journal(deployment).tidy(retentionHours);
  await tidyExports(deployment);
  return results;
}
