import { Workspace } from '../lambdas/sql/workspace.ts';
import type { Backfill } from '../pipeline/health.ts';
import { literal } from '../pipeline/sql.ts';
import type { Deployment } from './deployment.ts';
import type { QueryResult } from './query.ts';

/** The first rows that a backfill fetched, as the text that they came as. */
export async function fetchedRows(
  { lake, temporaryFolder: folder }: Deployment,
  { file }: Backfill,
  limit: number,
): Promise<QueryResult & { total: number }> {
  if (!file) return { total: 0, columns: [], rows: [] };
  return Workspace.use({ folder }, async (workspace) => {
    const fetched = `read_parquet(${literal(await workspace.fetch(lake, file))}, hive_partitioning = false)`;
    const shown = await workspace.db.result(
      `select columns(lambda name: not starts_with(name, '_')) from ${fetched} limit ${limit}`,
    );
    return { ...shown, total: await workspace.db.count(fetched) };
  });
}
