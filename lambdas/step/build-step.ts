import { sparkOf } from '../../pipeline/plan.ts';
import { sumCounts } from '../../pipeline/summary.ts';
import { withWarnings } from '../lake/receipts.ts';
import type { Change } from '../lake/table.ts';
import type { Content, Draft } from '../lake/table-state.ts';
import { takeOnSpark } from '../spark/take-on-spark.ts';
import { Verdicts } from '../write/guards.ts';
import { liveRows } from '../write/modes/modes.ts';
import { isRanged, type Load, type LoadContext } from './plan-load.ts';
import { type Taken, takeBatch } from './take-batch.ts';
import { targetOf } from './target.ts';

/** Takes the next batch through the rules and the write mode, and gives the commit that would publish it. */
export async function buildStep(
  context: LoadContext,
  load: Load,
  warnings: ReadonlySet<string>,
): Promise<Change | 'nothing to do'> {
  const { entity, table, run } = context;
  const verdicts = new Verdicts(context);
  const taken = await (sparkOf(entity) ? takeOnSpark : takeBatch)(context, load, verdicts);
  if (taken === 'nothing to do') return taken;

  const { batch, written, quarantine, rowsRead, rowsQuarantined } = taken;
  const removedByBatch = written.removedRows || Boolean(batch.retractedFiles?.length);
  const step: Draft = {
    content: {
      ...written.content,
      quarantine,
      progress: load.rereading ? written.content.progress : batch.progress,
    },
    rereading: load.rereading ? batch.progress : isRanged(context) && batch.done ? {} : undefined,
    deletedBeyondRange: load.deletedBeyondRange || removedByBatch,
    receipt: {
      ...load.receipt,
      definitionHash: entity.definitionHash,
      pass: context.pass,
      spark: taken.spark,
      steps: load.receipt.steps + 1,
      done: batch.done && (!isRanged(context) || load.rereading !== undefined),
      counts: sumCounts([load.receipt.counts, { rowsRead, rowsQuarantined }, written.counts]),
    },
  };

  const publishes = !load.staged || step.receipt.done;
  let { counts } = step.receipt;
  if (publishes) {
    await taken.judgeTable();
    const rowsDeleted = await judgeLoss(context, verdicts, load, taken);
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

/** Refuses a publish that would take too many rows from the table's readers, and says how many it takes. */
async function judgeLoss(
  context: LoadContext,
  verdicts: Verdicts,
  load: Load,
  { batch, written }: Taken,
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
