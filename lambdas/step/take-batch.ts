import { groupBy } from '../../pipeline/group-by.ts';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import { literalList } from '../../pipeline/sql.ts';
import { isKeyed } from '../../pipeline/traits.ts';
import type { DataFile } from '../lake/delta-actions.ts';
import type { Content, Receipt } from '../lake/table-state.ts';
import type { BatchStream, SourceRead } from '../sources/source.ts';
import { findColumn } from '../sql/types.ts';
import { evidenceIn } from '../write/evidence.ts';
import type { Verdicts } from '../write/guards.ts';
import { retractRows, writeRows } from '../write/modes/modes.ts';
import type { Written } from '../write/modes/write-mode.ts';
import { holdFailedRows, quarantineOf } from '../write/quarantine.ts';
import { type Checked, checkRows } from '../write/rules.ts';
import { canStream, streamRows } from '../write/stream-rows.ts';
import { clearRange, insideRange, outsideRange, withoutOldFailures } from './backfill.ts';
import { isRanged, type Load, type LoadContext } from './plan-load.ts';
import { startingContent, targetOf } from './target.ts';

/** A batch that has been through the rules and the write mode. Nothing names its files yet. */
export interface Taken {
  readonly batch: Omit<SourceRead, 'incoming'>;
  readonly written: Written;
  readonly quarantine: readonly DataFile[];
  readonly rowsRead: number;
  readonly rowsQuarantined: number;
  readonly spark?: Receipt['spark'];
  /** Runs the table rules, for a step that publishes. */
  judgeTable(): Promise<void>;
}

/** Takes the next batch in DuckDB. */
export async function takeBatch(
  context: LoadContext,
  load: Load,
  verdicts: Verdicts,
  mayStream: boolean = canStream(context.entity),
): Promise<Taken | 'nothing to do'> {
  const { entity, table, workspace, run } = context;
  const batch = await nextBatch(context, load, mayStream);
  if (batch.idle && !load.staged && load.content) return 'nothing to do';

  const start = await retractEarlier(
    context,
    load,
    batch,
    startingContent(context, load, batch.incoming.columns),
  );
  await context.inputs.define(entity.ruleReads);
  const streamed = batch.stream && (await takeStream(context, start, batch.stream));
  if (batch.stream && !streamed) return takeBatch(context, load, verdicts, false);

  const judged = await checkRows(workspace, entity, batch.incoming);
  const held = load.rereading ? await withoutOldFailures(context, judged) : judged;
  const checked = streamed ? together(streamed.checked, held) : held;
  await verdicts.judgeRows(checked, evidenceIn(workspace.db, checked), batch.filesSetAside);

  const rest = await writeRows(
    targetOf(context, streamed?.content ?? start),
    held,
    await completeness(context, batch, held),
  );
  const written = streamed
    ? { ...rest, counts: { rowsWritten: checked.rowsRead - checked.rowsFailed } }
    : rest;
  const stamp = { runId: run.runId, seq: table.nextSeq, origin: batch.origin };
  const quarantine = await holdFailedRows(
    quarantineOf(workspace, table.store, start),
    entity,
    checked,
    stamp,
  );
  return {
    ...{
      batch,
      written,
      quarantine: quarantine.files,
      rowsRead: checked.rowsRead,
      rowsQuarantined: checked.rowsFailed,
    },
    judgeTable: () => verdicts.judgeTable(targetOf(context, written.content)),
  };
}

/** Undefined when the batch must be read again, into a table. */
async function takeStream(
  context: LoadContext,
  start: Content,
  stream: BatchStream,
): Promise<{ content: Content; checked: Checked } | undefined> {
  // Warning rules are judged on the written files, which lack a column that drift has ignored.
  if (!stream.incoming.columns.every(({ name }) => findColumn(start.columns, name)))
    return undefined;
  const streamed = await streamRows(targetOf(context, start), context.entity, stream.incoming);
  return (await stream.finish()) ? streamed : undefined;
}

function together(a: Checked, b: Checked): Checked {
  const breaches = [...groupBy([...a.breaches, ...b.breaches], ({ rule }) => rule)];
  return {
    table: `(from ${a.table} union all by name from ${b.table})`,
    columns: a.columns,
    rowsRead: a.rowsRead + b.rowsRead,
    rowsFailed: a.rowsFailed + b.rowsFailed,
    breaches: breaches.map(([rule, parts]) => ({
      rule,
      rows: parts.reduce((sum, { rows }) => sum + rows, 0),
    })),
  };
}

async function nextBatch(
  context: LoadContext,
  { content, rereading }: Load,
  mayStream: boolean,
): Promise<SourceRead> {
  const consumed = content?.progress ?? {};
  if (rereading) return insideRange(context, await context.source.next(rereading, consumed));
  const batch = await context.source.next(consumed, undefined, mayStream && !isRanged(context));
  return isRanged(context) ? outsideRange(context, batch, consumed) : batch;
}

/** Removes what the batch is about to state again: a backfill's range, or a replaced file's rows. */
async function retractEarlier(
  context: LoadContext,
  load: Load,
  batch: SourceRead,
  start: Content,
): Promise<Content> {
  let content = batch.restates ? { ...start, quarantine: [] } : start;
  if (load.clearsRange) content = await clearRange(context, targetOf(context, content));
  if (!batch.retractedFiles?.length) return content;

  const removeWhere = `${SOURCE_FILE} in ${literalList(batch.retractedFiles)}`;
  const quarantine = await quarantineOf(context.workspace, context.table.store, content).edit({
    removeWhere,
  });
  return {
    ...(await retractRows(targetOf(context, content), removeWhere)),
    quarantine: quarantine.files,
  };
}

/** A row that could not be split may be any key's, so beside one, no key is known to be missing. */
async function completeness(
  { entity, workspace, warn }: LoadContext,
  batch: SourceRead,
  checked: Checked,
): Promise<SourceRead> {
  if (!isKeyed(entity.write) || entity.write.whenMissing === 'keep') return batch;
  if ((await workspace.db.count(`${checked.table} where __unread`)) === 0) return batch;
  warn(
    'Some rows could not be read, so no key was taken for missing. The next complete input will tell.',
  );
  return { ...batch, whole: false, snapshotDates: [] };
}
