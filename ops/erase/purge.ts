// Deletes the old files of all that a request concerns. The caller holds the lease.
import type { ErasureRequest } from '../../lambdas/lake/erasure-requests.ts';
import { Table } from '../../lambdas/lake/table.ts';
import { purgeFetchedBackfills } from '../../lambdas/maintenance/erase/fetched-backfills.ts';
import { purgeFormerTable, purgeTable } from '../../lambdas/maintenance/erase/purge.ts';
import { forgetDeletedKeys } from '../../lambdas/maintenance/erase/purge-exports.ts';
import type { Removed } from '../../lambdas/maintenance/vacuum.ts';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import { removeAbandoned } from '../../lambdas/store/scratch-names.ts';
import { tidyExports } from '../../lambdas/tasks/exports/tidy-exports.ts';
import { Journal } from '../../lambdas/tasks/health/journal.ts';
import type { PurgedTable } from '../../pipeline/erasure-report.ts';
import { feedsOf } from '../../pipeline/plan.ts';
import type { Deployment } from '../deployment.ts';
import type { Tables } from './dependants.ts';
import type { ErasureScope } from './scope.ts';

export async function purge(
  deployment: Deployment,
  { plan, reached, deliveries, formerTables }: ErasureScope,
  tables: Tables,
  request: ErasureRequest,
): Promise<PurgedTable[]> {
  const { lake, scratch, temporaryFolder: folder } = deployment;
  const purged: PurgedTable[] = [];
  const note = async (table: Table, removed: Removed): Promise<void> => {
    const { snapshot, state } = await table.latest();
    if (snapshot.version >= 0)
      purged.push({ entity: table.key, ...removed, oldestVersion: state.retainedFrom ?? 0 });
  };

  for (const { entity } of reached) {
    const current = tables(entity.key);
    // A rename that was cut short has left copies under the new name.
    const heirs = current.key === entity.key ? [] : [await Table.open(lake, entity.key)];
    for (const table of [current, ...heirs])
      await note(table, await purgeTable(table, entity.key, plan));
  }
  for (const key of formerTables) {
    const table = await Table.open(lake, key);
    await note(table, await purgeFormerTable(table));
  }

  const feeds = reached.find(({ entity }) => entity.key === feedsOf(plan)?.from)?.entity;
  await Workspace.use({ folder }, async (workspace) => {
    for (const { kind, key } of deliveries)
      if (kind === 'export') await forgetDeletedKeys(deployment, workspace, key);
    if (feeds) await purgeFetchedBackfills(workspace, feeds, tables(feeds.key), request);
  });
  await tidyExports(deployment);
  if (feeds) await new Journal(deployment).tidy(0);

  // No run is in progress, so any tables of validate mode are those of a killed one.
  await scratch.deleteFolder('');
  // Killed processes leave their working files, and in a local lake their half-written ones.
  await removeAbandoned(folder);
  await removeAbandoned(lake.locate(''), { recursive: true });
  return purged;
}
