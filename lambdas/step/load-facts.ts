import { isBackfill } from '../../pipeline/run-options.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import { lakeToWrite } from '../lake/lakes.ts';
import { copyContent } from '../lake/rename.ts';
import { Table } from '../lake/table.ts';
import { type Content, type Draft, followsOnly, type Receipt } from '../lake/table-state.ts';
import { maskChange } from '../write/masks.ts';
import { targetOf } from '../write/write-context.ts';
import { isBorrowedAlike, reasonToStartAfresh } from './borrowing.ts';
import { type LoadFacts, mustRedo } from './decide-load.ts';
import { asksForRange, isRebuiltForErasure, type StepContext } from './load.ts';

/** Asks the table and the source all that `decideLoad` needs, and no more. */
export async function gatherFacts(
  context: StepContext,
  receipt: Receipt | undefined,
): Promise<LoadFacts> {
  const { entity, run, table, realTable, source, masks } = context;
  const published = table.content;
  const known = { entity, run, now: Date.now(), published, receipt };
  const draft = await resumableDraft(context);
  if (draft) return { ...known, draft };

  const remasked = realTable.content && maskChange(entity, realTable.content, masks);
  if (remasked && run.mode !== 'full-refresh') return { ...known, remasked };

  const done = !remasked && receipt?.done && published ? receipt : undefined;
  const inputsChanged = done && published && (await source.inputsChanged?.(published.progress));
  if (done && !mustRedo(context, done, Boolean(inputsChanged))) return { ...known, finished: true };
  const because = reasonToStartAfresh(context);
  if (because) {
    const isDue = !published || !(await isBorrowedAndCurrent(context, published));
    return { ...known, afresh: { because, isDue } };
  }
  if (run.mode === 'full-refresh') return known;

  const beforeThisRun = done && (await tableBeforeThisRun(context, done));
  const consumed = (beforeThisRun ? beforeThisRun.content : published)?.progress;
  if (!consumed) return { ...known, beforeThisRun };
  const hasNew = await source.hasNew(consumed);
  return writeTraits(entity.write).replacesTable
    ? { ...known, hasNew, inputIsGone: await source.isGone?.(consumed) }
    : {
        ...known,
        hasNew,
        beforeThisRun,
        reasonToRebuild: isRebuiltForErasure(context)
          ? 'a subject was erased from its inputs'
          : await source.reasonToRebuild?.(consumed),
      };
}

async function isBorrowedAndCurrent(context: StepContext, published: Content): Promise<boolean> {
  const { entity, run, source } = context;
  const { progress } = published;
  if (run.mode === 'full-refresh' || isBackfill(run)) return false;
  if (!isBorrowedAlike(context, progress) || !followsOnly(entity, published)) return false;
  return !((await source.inputsChanged?.(progress)) ?? (await source.hasNew(progress)));
}

async function resumableDraft(context: StepContext): Promise<Draft | undefined> {
  const { entity, run, table, source } = context;
  const { draft } = table.state;
  if (draft?.receipt.runId !== run.runId || draft.receipt.definitionHash !== entity.definitionHash)
    return undefined;
  if (maskChange(entity, draft.content, context.masks)) return undefined;
  if (!isBorrowedAlike(context, draft.content.progress)) return undefined;
  if (await source.reasonToRebuild?.(draft.content.progress)) return undefined;
  // Other drafts take changed input as an ordinary load does.
  const needsSteadyInput =
    writeTraits(entity.write).replacesTable || (draft.ranged ?? asksForRange(run, entity));
  return needsSteadyInput && (await source.changedUnder?.(draft)) ? undefined : draft;
}

/**
 * The table as this run found it. An entity that ran on a failed upstream's old data, or on SQL
 * that has since been fixed, starts again from there, so its first try leaves no trace.
 */
async function tableBeforeThisRun(
  context: StepContext,
  receipt: Receipt,
): Promise<LoadFacts['beforeThisRun']> {
  const { table, run, entity, world, request, erasures } = context;
  if (table.state.receipt?.runId !== run.runId || writeTraits(entity.write).replacesTable)
    return undefined;
  const lake = lakeToWrite(world, run, request.pass);
  const { table: key, version } = receipt.formerBase ?? {
    table: table.key,
    version: receipt.baseVersion,
  };
  const holder = key === table.key ? table : await Table.open(lake, key);
  if (!holder.retains(version) || version > holder.snapshot.version) return undefined;
  const content = await copyContent(lake, await holder.at(version), table.key);
  return { content: content && (await erasures.removeFrom(targetOf(context, content))) };
}
