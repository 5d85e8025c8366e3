// Decides what a step builds on: the table, a draft, an earlier version, or nothing.

import { isDeepStrictEqual } from 'node:util';
import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { tableName } from '../../pipeline/names.ts';
import type { WritePlan } from '../../pipeline/plan.ts';
import { isBackfill, type PassOptions } from '../../pipeline/run-options.ts';
import { NO_ROWS } from '../../pipeline/summary.ts';
import { count, listSome } from '../../pipeline/text.ts';
import { isKeyed } from '../../pipeline/traits.ts';
import { copyContent } from '../lake/rename.ts';
import { Table } from '../lake/table.ts';
import type { Content, Draft, Layout, Receipt } from '../lake/table-state.ts';
import type { StepRequest, StepWorld } from '../protocol/step.ts';
import type { Source, SourceContext } from '../sources/source.ts';
import { TableSource } from '../sources/table-source.ts';
import type { ObjectStore } from '../store/object-store.ts';

export interface Load extends Omit<Draft, 'content'> {
  /** Undefined when the load starts from nothing. */
  readonly content?: Content;
  /** Whether its steps go to a draft, which the last one publishes. */
  readonly staged: boolean;
  /** Set on the first step of a backfill, which clears the range. */
  readonly clearsRange?: boolean;
}

export interface LoadContext extends SourceContext {
  readonly pass: number;
  readonly options: PassOptions;
  readonly source: Source;
  readonly request: StepRequest;
  readonly world: StepWorld;
  readonly lake: ObjectStore;
  /** What this run has published to the table so far. */
  readonly receipt: Receipt | undefined;
}

export async function planLoad(
  context: LoadContext,
): Promise<Load | 'nothing to do' | 'superseded'> {
  const { entity, run, table, source, receipt } = context;
  const { draft } = table.state;
  const resumesDraft =
    draft?.receipt.runId === run.runId && draft.receipt.definitionHash === entity.definitionHash;
  if (resumesDraft && !(await source.reasonToRebuild(draft.content.progress)))
    return { ...draft, staged: true };

  const published = table.content;
  if (receipt?.done && published && !(await isOutdated(context, receipt, published)))
    return 'nothing to do';
  if (run.mode === 'initial' && !receipt && published?.files.length) {
    throw new UnsafeWriteError(
      `${tableName(entity.key)} already holds data, and the mode is initial.`,
      {
        suggestion: 'Run without --mode to add to it, or with --mode full-refresh to rebuild it.',
      },
    );
  }
  // A time in the future is a mistyped --as-of, and must not stop the source until then.
  const pulledSince =
    published && published.asOf > run.asOf && Date.parse(published.asOf) <= Date.now();
  const turnsBackTime = run.mode === 'full-refresh' || isBackfill(run);
  if (entity.source.kind === 'extract' && pulledSince && !turnsBackTime) {
    return 'superseded';
  }

  const undone = receipt?.done ? await beforeThisRun(context, receipt) : undefined;
  const content = undone ? undone.content : published;
  const fresh = newReceipt(context);
  const fromNothing: Load = {
    staged: published !== undefined || entity.write.mode === 'overwrite',
    receipt: fresh,
  };
  if (run.mode === 'full-refresh') {
    if (published) await requireInputs(context, published, 'A full refresh');
    if (published && isOwnHistory(context, published)) {
      context.warn(
        `Its source gives only the present, so the refresh dropped the history that the table had gathered. Version ${table.snapshot.version} still has it.`,
      );
    }
    return { ...fromNothing, staged: true };
  }
  if (!content) return isRanged(context) ? { ...fromNothing, staged: true } : fromNothing;

  const redefined = content.definitionHash !== entity.definitionHash;
  if (entity.write.mode === 'overwrite') {
    if (content.layout.mode !== 'overwrite') requireSameLayout(context, content);
    return redefined || isBackfill(run) || (await source.hasNew(content.progress))
      ? fromNothing
      : 'nothing to do';
  }
  // With no rows to keep, a new definition needs nobody's consent.
  if (redefined && isEmpty(content) && content.progress.cursor === undefined) return fromNothing;

  requireSameLayout(context, content);
  const reason = await source.reasonToRebuild(content.progress);
  if (reason) {
    await requireInputs(context, content, `Rebuilding, because ${reason},`);
    context.info(`rebuilding, because ${reason}`);
    // A rebuild reaches beyond any range, and dependants must be told so.
    return { ...fromNothing, deletedBeyondRange: true };
  }
  if (redefined) {
    context.warn(
      `The definition has changed, and older rows still follow the old one. A refresh is needed: ${refreshCommand(context)}`,
    );
  }
  if (isRanged(context)) return { content, staged: true, clearsRange: true, receipt: fresh };
  if (undone) return { content, staged: true, receipt: fresh };
  if (!(await source.hasNew(content.progress))) return 'nothing to do';
  return { content, staged: false, receipt: receipt ?? fresh };
}

/** Whether this run reprocesses a range of this entity. An overwrite is recomputed whole. */
export function isRanged({ run, entity }: SourceContext): boolean {
  return isBackfill(run) && entity.timeColumn !== undefined && entity.write.mode !== 'overwrite';
}

export function layoutOf(write: WritePlan): Layout {
  const { mode, partitionBy } = write;
  if (!isKeyed(write)) return { mode, partitionBy };
  return { mode, partitionBy, key: write.key, ...(mode === 'scd2' && { orderBy: write.orderBy }) };
}

/** Whether a load that this run finished must be done again, now that something was mended. */
async function isOutdated(
  context: LoadContext,
  receipt: Receipt,
  published: Content,
): Promise<boolean> {
  const { entity, run, source } = context;
  const redefined = receipt.definitionHash !== entity.definitionHash;
  if (source instanceof TableSource) return redefined || source.inputsChanged(published.progress);
  // Pulling or reading again is safe only where it replaces what the first time gave.
  return redefined && (entity.write.mode === 'overwrite' || run.mode === 'full-refresh');
}

/**
 * The table as this run found it. An entity that ran on a failed upstream's old data, or on SQL
 * that has since been mended, starts again from there, so its first try leaves no trace.
 */
async function beforeThisRun(
  context: LoadContext,
  receipt: Receipt,
): Promise<{ content?: Content } | undefined> {
  const { table, run, entity, lake } = context;
  if (table.state.receipt?.runId !== run.runId || entity.write.mode === 'overwrite')
    return undefined;
  const { table: key, version } = receipt.formerBase ?? {
    table: table.key,
    version: receipt.baseVersion,
  };
  const holder = key === table.key ? table : await Table.open(lake, key);
  if (!holder.retains(version) || version > holder.snapshot.version) return undefined;
  return { content: await copyContent(lake, await holder.at(version), table.key) };
}

function isOwnHistory({ entity: { source, write } }: LoadContext, { progress }: Content): boolean {
  const readsWhole =
    source.kind === 'extract'
      ? progress.cursor === undefined
      : 'reads' in source && !source.incremental;
  return readsWhole && (write.mode === 'append' || write.mode === 'scd2');
}

function newReceipt({ run, pass, entity, table, receipt }: LoadContext): Receipt {
  return {
    runId: run.runId,
    pass,
    definitionHash: entity.definitionHash,
    baseVersion: receipt?.baseVersion ?? table.snapshot.version,
    formerBase: receipt?.formerBase,
    steps: 0,
    done: false,
    counts: NO_ROWS,
    quality: 'passed',
    warnings: [],
  };
}

async function requireInputs(
  { source, options }: LoadContext,
  content: Content,
  action: string,
): Promise<void> {
  const lost = options.force ? [] : await source.lostInputs(content.progress);
  if (lost.length === 0) return;
  throw new UnsafeWriteError(
    `${action} would lose the rows of ${count(lost.length, 'input')} no longer to be had: ${listSome(lost)}.`,
    {
      suggestion: 'Put them back, or pass --force to do without them.',
    },
  );
}

export function requireSameLayout(context: Pick<LoadContext, 'entity'>, content: Content): void {
  const wanted = layoutOf(context.entity.write);
  if (isDeepStrictEqual(wanted, content.layout) || isEmpty(content)) return;
  throw new UnsafeWriteError(
    `The table was written as ${JSON.stringify(content.layout)}, and is now declared as ${JSON.stringify(wanted)}.`,
    {
      suggestion: `A refresh is needed: ${refreshCommand(context)}`,
    },
  );
}

function isEmpty({ files, sideFiles, quarantine }: Content): boolean {
  return files.length + sideFiles.length + quarantine.length === 0;
}

function refreshCommand({ entity }: Pick<LoadContext, 'entity'>): string {
  return `steplake run --mode full-refresh --select ${entity.key}`;
}
