import type { ErrorRecord } from './error-record.ts';
import type { EntityKey } from './names.ts';
import type { GivenParams } from './params.ts';
import type { WritePlan } from './plan.ts';
import type { RunMode } from './run-options.ts';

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
  const total = { ...NO_ROWS };
  for (const name of Object.keys(total) as (keyof RowCounts)[]) {
    for (const part of parts) total[name] += part[name] ?? 0;
  }
  return total;
}

export type RunStatus = 'succeeded' | 'failed' | 'running' | 'aborted';

/** `pending` and `running` appear only while the run is running. */
export type EntityStatus = 'succeeded' | 'failed' | 'skipped' | 'pending' | 'running';

/**
 * - `checkpoint`: an earlier pass of this run did the work.
 * - `superseded`: a run with a later logical time has already pulled this source.
 * - `removed`: a deployment since the run began took it out of the pipeline.
 * - `disabled`: it is declared with `enabled: false`.
 * - `upstream`, `breaker`, `deadline`, `aborted`: the work is still to do.
 */
export type SkipReason =
  (typeof NOTHING_OWED)[number] | 'upstream' | 'breaker' | 'deadline' | 'aborted';

const NOTHING_OWED = ['checkpoint', 'superseded', 'removed', 'disabled'] as const;

export type Quality = 'passed' | 'warning' | 'failed';

/** The row counts cover the whole run. Attempts and times cover its latest pass. */
export interface EntitySummary extends RowCounts {
  readonly entity: EntityKey;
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
  /** Absent when the rules were not reached. */
  readonly quality?: Quality;
  readonly table: string;
  readonly writeMode: WritePlan['mode'];
  readonly warnings: readonly string[];
  /** Whether `--accept-below-threshold` let a step through. */
  readonly acceptedBelowThreshold?: boolean;
  /** Landing files that were set aside with `steplake skip`. */
  readonly skippedFiles?: readonly string[];
  readonly error?: ErrorRecord;
}

export interface RunTotals extends RowCounts {
  readonly entities: number;
  readonly succeeded: number;
  readonly failed: number;
  readonly skipped: number;
}

export interface RunSummary {
  readonly runId: string;
  readonly pipeline: string;
  readonly stage: string;
  /** The values that the run was given. The others are the deployment's. */
  readonly params?: GivenParams;
  readonly status: RunStatus;
  readonly mode: RunMode;
  readonly asOf: string;
  /** Counts from 1. Each resume or redrive is one more. */
  readonly pass: number;
  readonly startedAt: string;
  readonly finishedAt?: string;
  readonly durationSeconds: number;
  readonly breakerOpen: boolean;
  readonly totals: RunTotals;
  readonly entities: readonly EntitySummary[];
  /** Why the execution ended, when it was not for a failed entity. */
  readonly error?: ErrorRecord;
}

/** Whether the run owes nothing more to this entity. */
export function isComplete({ status, reason }: Pick<EntitySummary, 'status' | 'reason'>): boolean {
  return status === 'succeeded' || NOTHING_OWED.some((settled) => settled === reason);
}
