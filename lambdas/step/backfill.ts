// A backfill is a draft with the range cleared. It first takes what is new outside the range, and
// then reads every consumed input again for what is inside. So no row is lost, or taken twice.

import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import type { RunScope } from '../../pipeline/run-options.ts';
import { columnList, identifier, literalList, matchedIn, timestamp } from '../../pipeline/sql.ts';
import { listSome } from '../../pipeline/text.ts';
import type { Content, Progress } from '../lake/table-state.ts';
import type { SourceRead } from '../sources/source.ts';
import type { Batch } from '../sql/batch.ts';
import { tableColumns } from '../sql/table-schema.ts';
import { findColumn } from '../sql/types.ts';
import { retractRows } from '../write/modes/modes.ts';
import type { Target } from '../write/modes/write-mode.ts';
import { quarantineOf } from '../write/quarantine.ts';
import type { Checked } from '../write/rules.ts';
import { rowFiles, sideFiles } from '../write/stored-files.ts';
import type { LoadContext } from './plan-load.ts';

function inRange(time: string, { from, to }: RunScope): string {
  const bounds = [from && `${time} >= ${timestamp(from)}`, to && `${time} < ${timestamp(to)}`];
  return `coalesce(${bounds.filter(Boolean).join(' and ')}, false)`;
}

function isInside({ entity, run }: LoadContext): string {
  return inRange(identifier(entity.timeColumn as string), run);
}

function keeping(context: LoadContext, { incoming }: SourceRead, condition: string): Batch {
  // Checked here, so that a wrong timeColumn gets its own message and not the filter's.
  tableColumns(context.entity, incoming.columns);
  return { ...incoming, relation: `(from ${incoming.relation} as arriving where ${condition})` };
}

/** What is new outside the range. A query that appends its whole result has no such thing. */
export function outsideRange(
  context: LoadContext,
  batch: SourceRead,
  consumed: Progress,
): SourceRead {
  const { entity, table } = context;
  const repeats =
    batch.whole &&
    entity.write.mode === 'append' &&
    entity.source.kind !== 'extract' &&
    table.content;
  if (repeats) return { ...batch, incoming: keeping(context, batch, 'false'), progress: consumed };
  return { ...batch, incoming: keeping(context, batch, `not ${isInside(context)}`) };
}

/** The range's rows, and for a merge the others of each key that it cleared: one may now be the latest. */
export async function insideRange(context: LoadContext, batch: SourceRead): Promise<SourceRead> {
  const { entity, workspace, table } = context;
  const { write } = entity;
  const { store, content } = table;
  let wanted = isInside(context);
  if (
    write.mode === 'merge' &&
    write.orderBy.length > 0 &&
    content &&
    findColumn(content.columns, entity.timeColumn as string)
  ) {
    const stored = { workspace, store, content };
    const cleared = await workspace.table(
      'cleared',
      `select ${columnList(write.key)} from (from ${await rowFiles(stored).scan()} union all from ${await sideFiles(stored).scan()}) where ${wanted}`,
    );
    wanted += ` or ${matchedIn(cleared, write.key, 'arriving')}`;
  }
  const ties = batch.whole ? batch.ties : 'stored';
  return {
    ...batch,
    incoming: keeping(context, batch, wanted),
    ties,
    restates: false,
    filesSetAside: 0,
  };
}

/** Rows from outside the range that fail were judged when they came, and are not held twice. */
export async function withoutOldFailures(context: LoadContext, checked: Checked): Promise<Checked> {
  const old = `${checked.table} where __reasons is not null and not ${isInside(context)}`;
  const rows = await context.workspace.db.count(old);
  await context.workspace.db.run(`delete from ${old}`);
  return { ...checked, rowsRead: checked.rowsRead - rows, rowsFailed: checked.rowsFailed - rows };
}

export async function clearRange(context: LoadContext, target: Target): Promise<Content> {
  const { entity, run, workspace, table } = context;
  const column = identifier(entity.timeColumn as string);
  if (!findColumn(target.content.columns, entity.timeColumn as string)) return target.content;
  const inside = inRange(column, run);

  const lost = context.options.force
    ? []
    : await context.source.lostInputs(target.content.progress);
  if (lost.length > 0) {
    const needed = await workspace.db.rows<{ file: string }>(`
      select distinct ${SOURCE_FILE} as file from ${await rowFiles(target).scan()}
      where ${inside} and ${SOURCE_FILE} in ${literalList(lost)} order by 1`);
    if (needed.length > 0) {
      throw new UnsafeWriteError(
        `The range holds rows of files no longer in the landing area: ${listSome(needed.map(({ file }) => file))}.`,
        {
          suggestion: 'Put them back, or pass --force to do without them.',
        },
      );
    }
  }

  // Rows held before the entity had a timeColumn have only their raw text to go by.
  const heldAt = `coalesce(__time, try_cast(${column} as timestamptz))`;
  const quarantine = await quarantineOf(workspace, table.store, target.content).edit({
    removeWhere: inRange(heldAt, run),
  });
  // The feeds' backfills are no input of the entity's own, and must enter again.
  return {
    ...(await retractRows(target, inside)),
    quarantine: quarantine.files,
    backfill: undefined,
  };
}
