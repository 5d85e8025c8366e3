// What may still hold something of a subject when its request is done.
import { storedExports } from '../../lambdas/maintenance/erase/purge-exports.ts';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import { readExportRecord } from '../../lambdas/tasks/exports/export-record.ts';
import { ERASED_RECORD } from '../../lambdas/write/erased-ids.ts';
import { quarantineOf } from '../../lambdas/write/quarantine.ts';
import type { Unreached } from '../../pipeline/erasure-report.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { type EntityPlan, exportsTo, feedsOf, tasksOf } from '../../pipeline/plan.ts';
import { literal } from '../../pipeline/sql.ts';
import { count } from '../../pipeline/text.ts';
import { readsOf, sourceTraits } from '../../pipeline/traits.ts';
import type { Deployment } from '../deployment.ts';
import type { Tables } from './dependants.ts';
import type { ErasureScope } from './scope.ts';

export async function listUnreached(
  deployment: Deployment,
  scope: ErasureScope,
  tables: Tables,
  landingFiles: readonly string[],
): Promise<Unreached[]> {
  const { plan, deliveries, orphans } = scope;
  const entities = scope.reached.map(({ entity }) => entity);
  const those = (test: (entity: EntityPlan) => unknown): NodeKey[] =>
    entities.filter(test).map(({ key }) => key);
  const effects = tasksOf(plan, 'effect').filter(({ upstream }) =>
    entities.some(({ key }) => upstream.includes(key)),
  );
  const always: Unreached[] = [
    { what: 'the landing files that held the subject', where: landingFiles },
    {
      what: 'the sources of these tables, with any landing files whose rows had already been replaced',
      where: those(({ source }) => !sourceTraits(source).derived),
    },
    {
      what: 'the statistics of columns that are not sensitive, or were not when they were written',
      where: [],
    },
    {
      what: 'logs, the ledger and notices, except for columns that were sensitive by then',
      where: [],
    },
    {
      what: 'cursors',
      where: those(({ key }) => tables(key).content?.progress.cursor !== undefined),
    },
    { what: "effects' keys, and what the effects did", where: effects.map(({ key }) => key) },
    {
      what: "partition folders' names",
      where: those(({ key }) => tables(key).content?.partitionBy.length),
    },
    { what: 'other stages, and backups', where: [] },
    { what: "a versioned bucket's old objects", where: [] },
  ];
  const roots = scope.reached.filter(({ inputs }) => inputs.length === 0);
  const ifAny: Unreached[] = [
    {
      what: 'the inputs of named tables, which subjects does not name',
      where: [...new Set(roots.flatMap(({ entity }) => readsOf(entity)))],
    },
    {
      what: "subscribers' own tables, which need an erasure of their own",
      where: deliveries.flatMap((task) => (task.kind === 'handoff' ? task.to : [])),
    },
    {
      what: 'tables that the pipeline no longer declares, which steplake drop deletes',
      where: orphans,
    },
    {
      what: 'former exports and former targets, and the keys kept for them',
      where: await formerTargets(deployment, scope, tables),
    },
    {
      what: 'rows that never parsed, and have no field that is the id',
      where: await unparsedRows(deployment, scope, tables),
    },
    {
      what: "health's events and latest state, which name the feeds' sources",
      where: those(({ key }) => key === feedsOf(plan)?.from),
    },
  ];
  return [...always, ...ifAny.filter(({ where }) => where.length > 0)];
}

async function formerTargets(
  { lake, ledger }: Deployment,
  { plan, reached }: ErasureScope,
  tables: Tables,
): Promise<NodeKey[]> {
  const tableIds = reached.flatMap(({ entity }) => tables(entity.key).position?.tableId ?? []);
  const former: NodeKey[] = [];
  for (const key of await storedExports(lake)) {
    const { acknowledged, pending, leftBehind = [] } = (await readExportRecord(ledger, key)) ?? {};
    const isOfSubject = tableIds.includes((pending ?? acknowledged)?.of.position.tableId ?? '');
    const isInUse = exportsTo(plan, 'function').some((task) => task.key === key);
    if (isOfSubject && (leftBehind.length > 0 || !isInUse)) former.push(key);
  }
  return former;
}

function unparsedRows(
  { temporaryFolder: folder }: Deployment,
  { reached }: ErasureScope,
  tables: Tables,
): Promise<string[]> {
  return Workspace.use({ folder }, async (workspace) => {
    const found: string[] = [];
    for (const { entity } of reached) {
      const { content, store } = tables(entity.key);
      if (!content?.quarantine.length) continue;
      const held = await quarantineOf(workspace, store, content).scan({ columns: ['_raw'] });
      const rows = await workspace.db.count(`${held} where _raw <> ${literal(ERASED_RECORD)}`);
      if (rows > 0) found.push(`${count(rows, 'row')} of ${entity.key}`);
    }
    return found;
  });
}
