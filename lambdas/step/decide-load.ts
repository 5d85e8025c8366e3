// Decides what a step builds on: the table, a draft, an earlier version, or nothing.

import { isDeepStrictEqual } from 'node:util';
import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { tableName } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import { sourceTraits, writeTraits } from '../../pipeline/traits.ts';
import { type Content, type Draft, followsOnly, type Receipt } from '../lake/table-state.ts';
import type { RunRecord } from '../ledger/records.ts';
import { maskError } from '../write/masks.ts';
import { layoutOf, readsTimeAlike } from '../write/starting-content.ts';
import { asksForRange } from './load.ts';

export interface LoadFacts {
  readonly entity: EntityPlan;
  readonly run: Pick<RunRecord, 'mode' | 'asOf' | 'from' | 'to'>;
  /** The real time, in milliseconds. */
  readonly now: number;
  readonly published?: Content;
  /** This run's unfinished draft, if it can go on. */
  readonly draft?: Draft;
  /** What this run has published to the table so far. */
  readonly receipt?: Receipt;
  /** Whether this run has finished the entity, and nothing has been fixed since. */
  readonly finished?: boolean;
  /** Set when a finished load must be done again: the table as this run found it. */
  readonly beforeThisRun?: { readonly content?: Content };
  /** Set when the stored rows or the new ones are borrowed, so that a load must start from nothing. */
  readonly afresh?: { readonly because: string; readonly isDue: boolean };
  /** Set when the stored rows are masked otherwise than new ones would be. It says how. */
  readonly remasked?: string;
  /** The source's answers, about the content that the load would build on. */
  readonly hasNew?: boolean;
  readonly inputIsGone?: boolean;
  readonly reasonToRebuild?: string;
}

export type Decision = { readonly warning?: string } & (
  | { readonly kind: 'nothing to do' }
  /** A run with a later logical time has pulled the source. */
  | { readonly kind: 'superseded' }
  | { readonly kind: 'refuse'; readonly error: UnsafeWriteError }
  | { readonly kind: 'continue'; readonly draft: Draft }
  /** Starts from nothing, where there are no rows to keep. */
  | { readonly kind: 'create' }
  | { readonly kind: 'overwrite' }
  /** Starts from nothing, and discards the stored rows. */
  | { readonly kind: 'refresh'; readonly discarded?: Content }
  | { readonly kind: 'rebuild'; readonly discarded: Content; readonly because: string }
  /** The same for a table that takes borrowed rows, or gives them up. */
  | { readonly kind: 'afresh'; readonly discarded?: Content; readonly because: string }
  /** Discards the stored rows of the run's range. */
  | { readonly kind: 'backfill'; readonly base: Content }
  /** Adds to the table as this run found it, in place of the run's first try. */
  | { readonly kind: 'redo'; readonly base: Content }
  | { readonly kind: 'add'; readonly base: Content }
);

export function decideLoad(facts: LoadFacts): Decision {
  const { entity, run, published, draft, receipt, beforeThisRun, afresh } = facts;
  if (draft) return { kind: 'continue', draft };
  if (facts.remasked) return { kind: 'refuse', error: maskError(entity, facts.remasked) };
  if (facts.finished) return { kind: 'nothing to do' };
  if (run.mode === 'initial' && !receipt && published?.files.length)
    return { kind: 'refuse', error: alreadyLoaded(entity) };
  if (isSuperseded(facts)) return { kind: 'superseded' };
  if (afresh?.isDue) return { kind: 'afresh', discarded: published, because: afresh.because };
  if (afresh) return { kind: 'nothing to do' };
  if (run.mode === 'full-refresh') return { kind: 'refresh', discarded: published };

  const base = beforeThisRun ? beforeThisRun.content : published;
  if (!base) return { kind: 'create' };
  return writeTraits(entity.write).replacesTable
    ? decideOverwrite(facts, base)
    : decideAddition(facts, base);
}

function decideOverwrite({ entity, run, hasNew, inputIsGone }: LoadFacts, base: Content): Decision {
  const error = writeTraits(base.layout).replacesTable ? undefined : layoutError(entity, base);
  if (error) return { kind: 'refuse', error };

  // A replay can have released rows under another definition than the one that built the table.
  const redefined = !followsOnly(entity, base);
  if (inputIsGone) {
    const warning = redefined
      ? 'The definition has changed, but the input is gone. The rows follow the old one until new input comes.'
      : undefined;
    return { kind: 'nothing to do', warning };
  }
  return { kind: redefined || isBackfill(run) || hasNew ? 'overwrite' : 'nothing to do' };
}

function decideAddition(facts: LoadFacts, base: Content): Decision {
  const { entity, run } = facts;
  // A definition that was changed back has still left rows of the one in between.
  const redefined = !followsOnly(entity, base);
  // With no rows to keep, a new definition needs nobody's consent.
  const keepsNothing = isEmpty(base) && base.progress.cursor === undefined;
  if (redefined && keepsNothing && !facts.reasonToRebuild) return { kind: 'create' };

  const error = layoutError(entity, base);
  if (error) return { kind: 'refuse', error };

  const ranged = asksForRange(run, entity);
  const because = facts.reasonToRebuild ?? (ranged ? whyRangeWontDo(entity, base) : undefined);
  if (because) return { kind: 'rebuild', discarded: base, because };

  const warning = redefined
    ? `The definition has changed, and older rows still follow the old one. A refresh is needed: ${refreshCommand(entity)}`
    : undefined;
  if (ranged) return { kind: 'backfill', base, warning };
  if (facts.beforeThisRun) return { kind: 'redo', base, warning };
  return facts.hasNew ? { kind: 'add', base, warning } : { kind: 'nothing to do', warning };
}

/** A range can be redone alone only if each row that is read again gets the time that it had. */
function whyRangeWontDo(entity: EntityPlan, base: Content): string | undefined {
  const { source, clock, timeColumn = '' } = entity;
  // Format 1 did not record how times were read. A backfill of files then compares the times themselves.
  const canTell = base.timeReadings !== undefined || sourceTraits(source).derived;
  if (canTell && !readsTimeAlike(entity, base, timeColumn))
    return `${timeColumn} may now be read differently`;
  const isComputed = source.kind === 'sql' && source.incremental && !source.passesTimeThrough;
  return isComputed && (clock || source.reads.length > 1)
    ? `${timeColumn} may depend on the clock or on a joined table`
    : undefined;
}

/** Whether a load that this run finished must be done again, now that something was mended. */
export function mustRedo(
  { entity, run }: Pick<LoadFacts, 'entity' | 'run'>,
  receipt: Receipt,
  inputsChanged: boolean,
): boolean {
  const redefined = receipt.definitionHash !== entity.definitionHash;
  if (sourceTraits(entity.source).derived) return redefined || inputsChanged;
  // Pulling or reading again is safe only where it replaces what the first time gave.
  return redefined && (writeTraits(entity.write).replacesTable || run.mode === 'full-refresh');
}

function isSuperseded({ entity, run, published, now }: LoadFacts): boolean {
  if (!published || sourceTraits(entity.source).canReread) return false;
  if (run.mode === 'full-refresh' || isBackfill(run)) return false;
  // A time in the future is a mistyped --as-of, and must not stop the source until then.
  return published.asOf > run.asOf && Date.parse(published.asOf) <= now;
}

export function layoutError(entity: EntityPlan, content: Content): UnsafeWriteError | undefined {
  const wanted = layoutOf(entity.write);
  if (isDeepStrictEqual(wanted, content.layout) || isEmpty(content)) return undefined;
  return new UnsafeWriteError(
    `The table was written as ${JSON.stringify(content.layout)}, and is now declared as ${JSON.stringify(wanted)}.`,
    { suggestion: `A refresh is needed: ${refreshCommand(entity)}` },
  );
}

function alreadyLoaded({ key }: EntityPlan): UnsafeWriteError {
  return new UnsafeWriteError(`${tableName(key)} already holds data, and the mode is initial.`, {
    suggestion: 'Run without --mode to add to it, or with --mode full-refresh to rebuild it.',
  });
}

function isEmpty({ files, sideFiles, quarantine }: Content): boolean {
  return files.length + sideFiles.length + quarantine.length === 0;
}

export function refreshCommand({ key }: EntityPlan): string {
  return `steplake run --mode full-refresh --select ${key}`;
}
