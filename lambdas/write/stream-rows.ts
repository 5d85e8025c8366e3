// Takes rows through the rules and into Parquet in one pass, with no table of them in between.
// The filter hands the few that fail to JavaScript, which keeps them in a file.

import { groupBy } from '../../pipeline/group-by.ts';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { columnList } from '../../pipeline/sql.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import type { Content } from '../lake/table-state.ts';
import type { BatchStream } from '../sources/source.ts';
import { LineFile } from '../sql/line-file.ts';
import { registerTextTest } from '../sql/text-function.ts';
import { asGiven, findColumn } from '../sql/types.ts';
import type { Workspace } from '../sql/workspace.ts';
import { sourceColumnOf } from './broken-sources.ts';
import { writeRows } from './modes/modes.ts';
import type { Target } from './modes/write-mode.ts';
import { type CheckedBatch, checkedSql, plannedQuickly, tally, verdictSql } from './rules.ts';
import { rowFiles } from './stored-files.ts';
import type { WriteContext } from './write-context.ts';

// With its origin, this is all that the guards and the quarantine need to know of a row that failed.
const FAILURE_COLUMNS = ['__unread', '__reasons', '__raw'];

/** Thrown when a batch must be read again, into a table. Nothing has been committed. */
export class CannotStream extends Error {}

/** An unguarded rule may look at the whole batch. */
export function canStream({ write, rules }: EntityPlan): boolean {
  return writeTraits(write).canStream && rules.every(({ guarded }) => guarded);
}

/** Gives the content with the passing rows in it. `checked` has all the rows, but not their values. */
export async function streamRows(
  target: Target,
  { entity, erasures }: Pick<WriteContext, 'entity' | 'erasures'>,
  { batch, finish }: BatchStream,
): Promise<{ content: Content; checked: CheckedBatch; rowsErased: number }> {
  const { workspace } = target;
  const { db } = workspace;
  const { columns } = batch;
  // Warning rules are judged on the written files, which lack a column that drift has ignored.
  if (!columns.every(({ name }) => findColumn(target.content.columns, name)))
    throw new CannotStream();

  const judged = `(${await checkedSql(db, entity, batch, { streamed: true })})`;
  const sourceColumn = sourceColumnOf(entity, columns);
  const origin = sourceColumn ? [SOURCE_FILE, sourceColumn] : [SOURCE_FILE];
  const kept = columnList([...origin, ...FAILURE_COLUMNS]);
  const shape = await db.columnsOf(`select ${kept} from ${judged}`);
  const failures = new LineFile(workspace.newPath());
  const collect = registerCollector(workspace, (row) => failures.add(row));
  let rowsErased = 0;
  const isErased = await erasures.arrivingCondition(columns);
  // In the same `case`, as DuckDB may run two filters in either order.
  const whenErased = isErased
    ? `when ${isErased} then ${registerCollector(workspace, () => rowsErased++)}('')`
    : '';
  const passing = `(
    select ${columnList(columns)}, null as __reasons, false as __deleted, __came_at from ${judged}
    where case ${whenErased} when __reasons is null then true
      else ${collect}(to_json(struct_pack(${kept}))::varchar) end)`;
  const uncounted = { table: passing, columns, rowsRead: 0, rowsFailed: 0, breaches: [] };
  const { content } = await plannedQuickly(db, batch, () =>
    writeRows(target, uncounted, { ties: 'neither', whole: false }),
  );
  if (!(await finish())) throw new CannotStream();

  const types = Object.fromEntries(shape.map(({ name, type }) => [name, String(type)]));
  const failed = await workspace.table('failed', `from ${failures.asJson(types)}`);
  const before = new Set(target.content.files);
  const written = await rowFiles({ ...target, content })
    .where((file) => !before.has(file))
    .scan();
  const warnings = entity.rules.flatMap((rule, index) =>
    rule.severity === 'warn' ? verdictSql(rule, index) : [],
  );
  const table = `(from ${failed} union all by name select ${[columnList(origin), ...warnings]} from (select ${content.columns.map(asGiven)} from ${written}))`;
  return { content, rowsErased, checked: { table, columns, ...(await tally(db, entity, table)) } };
}

/** The streamed rows of a step together with its others, for the guards and the quarantine. */
export function withStreamed(rest: CheckedBatch, streamed: CheckedBatch): CheckedBatch {
  const breaches = [...groupBy([...streamed.breaches, ...rest.breaches], ({ rule }) => rule)];
  return {
    table: `(from ${streamed.table} union all by name from ${rest.table})`,
    columns: streamed.columns,
    rowsRead: streamed.rowsRead + rest.rowsRead,
    rowsFailed: streamed.rowsFailed + rest.rowsFailed,
    breaches: breaches.map(([rule, parts]) => ({
      rule,
      rows: parts.reduce((sum, { rows }) => sum + rows, 0),
    })),
  };
}

/** Gives the name of a SQL function that hands its argument to `collect`, and returns false. */
function registerCollector(workspace: Workspace, collect: (text: string) => void): string {
  const drop = (text: string): boolean => {
    collect(text);
    return false;
  };
  return registerTextTest(workspace, 'collect', drop, { volatile: true });
}
