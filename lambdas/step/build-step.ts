import { SOURCE_FILE } from '../../pipeline/names.ts';
import { literalList } from '../../pipeline/sql.ts';
import { sumCounts } from '../../pipeline/summary.ts';
import { findColumn } from '../duckdb/types.ts';
import type { Batch } from '../ingest/source.ts';
import { withWarnings } from '../lake/receipts.ts';
import type { Change } from '../lake/table.ts';
import type { Content, Draft } from '../lake/table-state.ts';
import { holdFailedRows, quarantineOf } from '../transform/quarantine.ts';
import { checkRows } from '../transform/rules.ts';
import { reconcile, tableColumns } from '../transform/table-schema.ts';
import type { Target } from '../transform/write/write-mode.ts';
import { liveRows, retractRows, writeRows } from '../transform/write/write-rows.ts';
import { clearRange, keepSide } from './backfill.ts';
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
  const checked = await checkRows(workspace, entity, batch.incoming);
  await verdicts.judgeRows(checked, batch.filesSetAside ?? 0);

  const written = await writeRows(target(start), checked, batch);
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
  if (publishes) {
    await verdicts.judgeTable(target(step.content));
    if (table.content && entity.write.maxDeleteRatio !== undefined) {
      const before = await liveRows(target(table.content));
      const removed = load.staged
        ? before - (await liveRows(target(step.content)))
        : written.counts.rowsDeleted;
      verdicts.judgeDeletion(removed ?? 0, before);
    }
  }

  const allWarnings = withWarnings(load.receipt, warnings);
  const receipt = verdicts.addedTo({ ...step.receipt, warnings: allWarnings });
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
  const batch = await (rereading
    ? context.source.next(rereading, consumed)
    : context.source.next(consumed));
  if (!isRanged(context)) return batch;
  // Checked here, so that a wrong timeColumn gets its own message and not the filter's.
  tableColumns(context.entity, batch.incoming.columns);
  if (!rereading) return { ...batch, incoming: keepSide(context, batch.incoming, 'outside') };
  const incoming = keepSide(context, batch.incoming, 'inside');
  const ties = batch.whole ? batch.ties : 'stored';
  return { ...batch, incoming, ties, restates: false, filesSetAside: 0 };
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
  if (!before) return { ...content, generation: 0, dataSeq: table.nextSeq };

  const paths = ({ files }: Content): string => files.map(({ path }) => path).join();
  const changed =
    paths(before) !== paths(content) ||
    JSON.stringify(before.columns) !== JSON.stringify(content.columns);
  const newGeneration = changed && removedRows;
  const onlyInRange = isRanged(context) && !deletedBeyondRange;
  return {
    ...content,
    asOf: run.mode === 'full-refresh' || asOf > before.asOf ? asOf : before.asOf,
    dataSeq: changed ? table.nextSeq : before.dataSeq,
    generation: before.generation + (newGeneration ? 1 : 0),
    backfilledBy: newGeneration ? (onlyInRange ? run.runId : undefined) : before.backfilledBy,
  };
}
