import type { ErrorRecord } from './error-record.ts';
import type { NodeKey } from './names.ts';
import { isEntityKey } from './names.ts';
import type { GivenParams } from './params.ts';
import type { WritePlan } from './plan.ts';
import type { RunMode } from './run-options.ts';
import { count, formatCount } from './text.ts';

/** Every row read is written, quarantined, superseded or unchanged. */
export interface RowCounts {
  readonly rowsRead: number;
  readonly rowsWritten: number;
  readonly rowsQuarantined: number;
  /** Beaten by a later row of the same key. */
  readonly rowsSuperseded: number;
  /** Already in the table. */
  readonly rowsUnchanged: number;
  /** Rows that left the table, and scd2 keys that were closed. They are no part of the sum. */
  readonly rowsDeleted: number;
  /** Dropped on the way in, as an erased subject's. They are not among `rowsRead`. Absent means none. */
  readonly rowsErased?: number;
}

export const NO_ROWS: RowCounts = {
  rowsRead: 0,
  rowsWritten: 0,
  rowsQuarantined: 0,
  rowsSuperseded: 0,
  rowsUnchanged: 0,
  rowsDeleted: 0,
};

export function sumCounts(parts: readonly Partial<RowCounts>[]): RowCounts {
  const sums = { ...NO_ROWS, rowsErased: 0 };
  for (const name of Object.keys(sums) as (keyof RowCounts)[]) {
    for (const part of parts) sums[name] += part[name] ?? 0;
  }
  // Counts are stored in each commit, and a table with no erasure need not say so.
  const { rowsErased, ...total } = sums;
  return rowsErased > 0 ? sums : total;
}

export type RunStatus = 'succeeded' | 'failed' | 'running' | 'aborted';

/** `pending` and `running` appear only while the run is running. */
export type EntityStatus = 'succeeded' | 'failed' | 'skipped' | 'pending' | 'running';

/**
 * - `checkpoint`: an earlier pass of this run did the work.
 * - `superseded`: a run with a later logical time has already pulled this source.
 * - `removed`: a deployment since the run began took it out of the pipeline.
 * - `disabled`: it is declared with `enabled: false`.
 * - `listed`: an effect or an export that the run was not to perform.
 * - `upstream`, `breaker`, `deadline`, `aborted`: the work is still to do.
 */
export type SkipReason =
  (typeof NOTHING_OWED)[number] | 'upstream' | 'breaker' | 'deadline' | 'aborted';

const NOTHING_OWED = ['checkpoint', 'superseded', 'removed', 'disabled', 'listed'] as const;

/** The `cause` of a running entity whose latest attempt has failed. */
export const WAITING_TO_RETRY = 'waiting to retry';

export type Quality = 'passed' | 'warning' | 'failed';

export type EffectStatus =
  'succeeded' | 'business-result' | 'failed-retryable' | 'failed' | 'ambiguous';

/** How a query's table was brought up to date. */
export interface RefreshReport {
  readonly kind: 'incremental' | 'full';
  readonly reason: string;
  /** The rows of the result that were computed, whether or not they had changed. */
  readonly rowsRecomputed: number;
}

/** The way that `check` expects a query to take. */
export interface PlannedRefresh extends Omit<RefreshReport, 'rowsRecomputed'> {
  readonly entity: NodeKey;
  /** Sentences on what makes it cost more, or on what to change. */
  readonly notes: readonly string[];
}

/** What a run has exported, in all its passes. */
export interface ExportReport {
  /** The latest version of the table that it exported. */
  readonly version: number;
  /** The file that it replaced, and that file's rows. */
  readonly file?: string;
  readonly rows?: number;
  /** The changes that the function acknowledged. */
  readonly upserts?: number;
  readonly deletes?: number;
}

/** What row counts do not tell. */
export interface TaskReport {
  /** Set when the run wrote a query that overwrites its table. */
  readonly refresh?: RefreshReport;
  /** How many of the keys that this run attempted stand where. */
  readonly effects?: Readonly<Partial<Record<EffectStatus, number>>>;
  /** The engine that ran its last attempt, and how many it lost before in this pass. */
  readonly engine?: { readonly id: string; readonly failovers: number };
  /** The Spark job whose result was published. */
  readonly spark?: {
    readonly jobId: string;
    readonly applicationId: string;
    readonly seconds: number;
    /** How often another supervisor took it over. */
    readonly reattached: number;
  };
  /** Absent when the run had nothing to export. */
  readonly export?: ExportReport;
  /** What a judgement of health found, in a few words. */
  readonly health?: string;
  /** The latest handoff that it published, or took. */
  readonly handoff?: {
    readonly id: string;
    readonly version: number;
    readonly correlationId: string;
  };
}

/** The row counts cover the whole run. Attempts and times cover its latest pass. */
export interface EntitySummary extends Required<RowCounts>, TaskReport {
  readonly entity: NodeKey;
  readonly status: EntityStatus;
  readonly reason?: SkipReason;
  /** The reason, in words. */
  readonly cause?: string;
  readonly attempts: number;
  readonly startedAt?: string;
  readonly finishedAt?: string;
  readonly durationSeconds: number;
  /** A percentage, or null when no row was read. */
  readonly passRate: number | null;
  readonly rowsPerSecond: number;
  /** What its committed steps read of landing files and of tables' data files. Spark's reads are not counted. */
  readonly bytesFetched: number;
  /** Absent when the rules were not reached. */
  readonly quality?: Quality;
  /** Absent, as is `writeMode`, where it builds no table. */
  readonly table?: string;
  readonly writeMode?: WritePlan['mode'];
  readonly warnings: readonly string[];
  /** Whether `--accept-below-threshold` let a step through. */
  readonly acceptedBelowThreshold?: boolean;
  /** Landing files that were set aside with `steplake skip`. */
  readonly skippedFiles?: readonly string[];
  readonly error?: ErrorRecord;
}

export interface RunTotals extends Required<RowCounts> {
  readonly entities: number;
  readonly succeeded: number;
  readonly failed: number;
  readonly skipped: number;
}

export interface RunSummary {
  readonly runId: string;
  readonly pipeline: string;
  readonly stage: string;
  /** Handoffs carry it to other pipelines. */
  readonly correlationId?: string;
  /** The values that the run was given. The others are the deployment's. */
  readonly params?: GivenParams;
  readonly status: RunStatus;
  readonly mode: RunMode;
  /** Set when the run was limited by `select`, `exclude` or `layers`. */
  readonly partial?: true;
  /** Where a deferred run read its unselected inputs: `stage NAME` or `stack NAME`. */
  readonly deferredTo?: string;
  readonly asOf: string;
  /** Counts from 1. Each resume or redrive is one more. */
  readonly pass: number;
  readonly startedAt: string;
  readonly finishedAt?: string;
  readonly durationSeconds: number;
  readonly breakerOpen: boolean;
  /** Set when the pass was told to perform effects, or not to. */
  readonly performsEffects?: boolean;
  readonly totals: RunTotals;
  readonly entities: readonly EntitySummary[];
  /** Set when the run covers no entity, because nothing changed. */
  readonly note?: string;
  /** Why the execution ended, when it was not for a failed entity. */
  readonly error?: ErrorRecord;
}

/** Whether the run owes nothing more to this entity. */
export function isComplete({ status, reason }: Pick<EntitySummary, 'status' | 'reason'>): boolean {
  return status === 'succeeded' || NOTHING_OWED.some((settled) => settled === reason);
}

/** What was done, in a few words. */
export function describeWork(
  key: NodeKey,
  work: RowCounts & TaskReport & Pick<EntitySummary, 'quality'>,
): string {
  const { rowsRead, rowsWritten, rowsQuarantined, effects = {}, handoff, health, refresh } = work;
  const handed =
    handoff &&
    `handoff ${handoff.id} of version ${handoff.version} (correlation id ${handoff.correlationId})`;
  if (work.export) return describeExport(work.export);
  if (key.startsWith('check:'))
    return work.quality === 'warning' ? 'found offending rows' : 'no offending rows';
  if (!isEntityKey(key)) {
    const tally = Object.entries(effects).map(([status, keys]) => `${formatCount(keys)} ${status}`);
    return health ?? handed ?? (tally.join(', ') || 'nothing new');
  }
  const erased = work.rowsErased ? `, ${formatCount(work.rowsErased)} dropped as erased` : '';
  if (rowsRead === 0) return `no new rows${erased}`;
  const rows = `${count(rowsRead, 'row')} read, ${formatCount(rowsWritten)} written, ${formatCount(rowsQuarantined)} quarantined${erased}`;
  if (refresh?.kind === 'incremental')
    return `${rows}, ${formatCount(refresh.rowsRecomputed)} recomputed`;
  return handed ? `${rows}, from ${handed}` : rows;
}

function describeExport({
  version,
  file,
  rows = 0,
  upserts = 0,
  deletes = 0,
}: ExportReport): string {
  return file
    ? `wrote ${count(rows, 'row')} of version ${version} to ${file}`
    : `delivered ${count(upserts, 'upsert')} and ${count(deletes, 'delete')} of version ${version}`;
}
