import { SOURCE_FILE } from '../../pipeline/names.ts';
import { isKeyed } from '../../pipeline/plan.ts';
import { literalList } from '../../pipeline/sql.ts';
import { sumCounts } from '../../pipeline/summary.ts';
import { findColumn } from '../duckdb/types.ts';
import type { Batch } from '../ingest/source.ts';
import { withWarnings } from '../lake/receipts.ts';
import type { Change } from '../lake/table.ts';
import type { Content, Draft } from '../lake/table-state.ts';
import { holdFailedRows, quarantineOf } from '../transform/quarantine.ts';
import { type Checked, checkRows } from '../transform/rules.ts';
import { reconcile, tableColumns } from '../transform/table-schema.ts';
import type { Target, Written } from '../transform/write/write-mode.ts';
import { liveRows, retractRows, writeRows } from '../transform/write/write-rows.ts';
import { clearRange, insideRange, outsideRange, withoutOldFailures } from './backfill.ts';
import { isRanged, type Load, type LoadContext, layoutOf } from './plan-load.ts';
import { Verdicts } from './verdicts.ts';

/** Takes the next batch through the rules and the write mode, and gives the commit that would publish it. */
export async function buildStep(
  context: LoadContext,
  load: Load,
  warnings: ReadonlySet<string>,
): Promise<Change | 'nothing to do'> {
  const { entity, table, workspace, run } = context;
  const batch = await nextBatch(context, load);
  if (batch.idle && !load.staged && load.content) return 'nothing to do';

  const verdicts = new Verdicts(context);
  const target = (content: Content): Target => targetOf(context, content);
  const start = await retractEarlier(context, load, batch, startingContent(context, load, batch));
  await context.inputs.define(entity.ruleReads);
  const judged = await checkRows(workspace, entity, batch.incoming);
  const checked = load.rereading ? await withoutOldFailures(context, judged) : judged;
  await verdicts.judgeRows(checked, batch.filesSetAside ?? 0);

  const written = await writeRows(
    target(start),
    checked,
    await completeness(context, batch, checked),
  );
  const stamp = { runId: run.runId, seq: table.nextSeq, origin: batch.origin };
  const quarantine = await holdFailedRows(
    quarantineOf(workspace, table.store, start),
    entity,
    checked,
    stamp,
  );
  const { rowsRead, rowsFailed: rowsQuarantined } = checked;
  const removedByBatch = written.removedRows || Boolean(batch.retractedFiles?.length);
  const step: Draft = {
    content: {
      ...written.content,
      quarantine: quarantine.files,
      progress: load.rereading ? start.progress : batch.progress,
    },
    rereading: load.rereading ? batch.progress : isRanged(context) && batch.done ? {} : undefined,
    deletedBeyondRange: load.deletedBeyondRange || removedByBatch,
    receipt: {
      ...load.receipt,
      definitionHash: entity.definitionHash,
      pass: context.pass,
      steps: load.receipt.steps + 1,
      done: batch.done && (!isRanged(context) || load.rereading !== undefined),
      counts: sumCounts([load.receipt.counts, { rowsRead, rowsQuarantined }, written.counts]),
    },
  };

  const publishes = !load.staged || step.receipt.done;
  let { counts } = step.receipt;
  if (publishes) {
    await verdicts.judgeTable(target(step.content));
    const rowsDeleted = await judgeLoss(context, verdicts, load, batch, written);
    if (load.rereading) counts = { ...counts, rowsDeleted };
  }

  const allWarnings = withWarnings(load.receipt, warnings);
  const receipt = verdicts.addedTo({ ...step.receipt, counts, warnings: allWarnings });
  const details = {
    runId: run.runId,
    step: receipt.steps,
    rowsRead,
    rowsQuarantined,
    ...written.counts,
  };
  // A skipped file is read only once its content has changed, and that ends the skip.
  const skippedFiles = table.state.skippedFiles.filter(({ key }) => !batch.files?.includes(key));
  if (!publishes)
    return { operation: 'STAGE', details, state: { draft: { ...step, receipt }, skippedFiles } };

  return {
    operation: entity.write.mode.toUpperCase(),
    details: {
      ...details,
      ...(load.staged && receipt.counts),
      acceptedBelowThreshold: receipt.acceptedBelowThreshold,
    },
    publish: versioned(context, step, load.staged || removedByBatch),
    state: { receipt, skippedFiles },
  };
}

/** A row that could not be split may be any key's, so beside one, no key is known to be missing. */
async function completeness(
  { entity, workspace, warn }: LoadContext,
  batch: Batch,
  checked: Checked,
): Promise<Batch> {
  if (!isKeyed(entity.write) || entity.write.whenMissing === 'keep') return batch;
  if ((await workspace.db.count(`${checked.table} where __unread`)) === 0) return batch;
  warn(
    'Some rows could not be read, so no key was taken for missing. The next complete input will tell.',
  );
  return { ...batch, whole: false, snapshotDates: [] };
}

/** Refuses a publish that would take too many rows from the table's readers, and says how many it takes. */
async function judgeLoss(
  context: LoadContext,
  verdicts: Verdicts,
  load: Load,
  batch: Batch,
  written: Written,
): Promise<number> {
  const { entity, realTable, table } = context;
  // Validate mode builds from nothing, which only for an overwrite is what a real run would do.
  const current = entity.write.mode === 'overwrite' ? realTable : table;
  if (!current.content || (entity.write.maxDeleteRatio === undefined && !load.rereading)) return 0;
  const before = await liveRows({ ...targetOf(context, current.content), store: current.store });
  const lost = load.staged
    ? Math.max(0, before - (await liveRows(targetOf(context, written.content))))
    : (written.counts.rowsDeleted ?? 0);
  verdicts.judgeDeletion(lost, before);
  if (load.rereading && batch.presentOnly) verdicts.judgeUnrecoverable(lost);
  return lost;
}

export function targetOf(
  {
    workspace,
    table,
    entity,
    run,
    asOf,
  }: Pick<LoadContext, 'workspace' | 'table' | 'entity' | 'asOf'> & { run: { runId: string } },
  content: Content,
): Target {
  return {
    workspace,
    store: table.store,
    content,
    write: entity.write,
    runId: run.runId,
    seq: table.nextSeq,
    asOf,
  };
}

async function nextBatch(context: LoadContext, { content, rereading }: Load): Promise<Batch> {
  const consumed = content?.progress ?? {};
  if (rereading) return insideRange(context, await context.source.next(rereading, consumed));
  const batch = await context.source.next(consumed);
  return isRanged(context) ? outsideRange(context, batch, consumed) : batch;
}

/** The content that the batch is written to, with the columns that the drift policy allows. */
function startingContent(
  { entity, table, run, asOf, warn }: LoadContext,
  load: Load,
  batch: Batch,
): Content {
  const wanted = tableColumns(entity, batch.incoming.columns);
  const published = table.content;
  const mayReshape =
    run.mode === 'full-refresh' || published?.definitionHash !== entity.definitionHash;
  const stored = (load.content ?? (mayReshape ? undefined : published))?.columns;
  const columns = stored ? reconcile(entity, stored, wanted, warn) : wanted;
  const arrangement = {
    columns,
    partitionBy: entity.write.partitionBy.map((name) => findColumn(columns, name)?.name ?? name),
    layout: layoutOf(entity.write),
  };
  const empty = {
    files: [],
    sideFiles: [],
    quarantine: [],
    progress: {},
    generation: 0,
    dataSeq: 0,
  };
  return { ...empty, definitionHash: entity.definitionHash, asOf, ...load.content, ...arrangement };
}

/** Removes what the batch is about to state again: a backfill's range, or a replaced file's rows. */
async function retractEarlier(
  context: LoadContext,
  load: Load,
  batch: Batch,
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

/** Marks the content with what dependants need to know about this change. */
function versioned(
  context: LoadContext,
  { content, deletedBeyondRange }: Draft,
  removedRows: boolean,
): Content {
  const { table, run, asOf } = context;
  const before = table.content;
  if (!before) return { ...content, generation: 0, dataSeq: table.nextSeq, changedAsOf: asOf };

  const paths = ({ files }: Content): string => files.map(({ path }) => path).join();
  const changed =
    paths(before) !== paths(content) ||
    JSON.stringify(before.columns) !== JSON.stringify(content.columns);
  const newGeneration = changed && removedRows;
  const onlyInRange = isRanged(context) && !deletedBeyondRange;
  return {
    ...content,
    asOf: run.mode === 'full-refresh' || asOf > before.asOf ? asOf : before.asOf,
    changedAsOf: changed ? asOf : (before.changedAsOf ?? before.asOf),
    dataSeq: changed ? table.nextSeq : before.dataSeq,
    generation: before.generation + (newGeneration ? 1 : 0),
    restores: before.restores,
    backfilledBy: newGeneration ? (onlyInRange ? run.runId : undefined) : before.backfilledBy,
  };
}
