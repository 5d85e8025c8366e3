// What a user declares about the health of sources: feeds, and the freshness of any table.

import type { CodeContext, ParamDeclarations } from './definition.ts';
import type { TaskOptions } from './task-definition.ts';

/** How good the instrument is. It weighs the source in fusion, and C's backfills need a review. */
export type Grade = 'A' | 'B' | 'C';

/** How far a source is trusted, from the least. */
export const BANDS = ['low', 'medium', 'high'] as const;
export type Band = (typeof BANDS)[number];

export const ALERT_SEVERITIES = ['low', 'medium', 'high', 'critical'] as const;
export type AlertSeverity = (typeof ALERT_SEVERITIES)[number];

export const STALE_SIGNS = ['flat', 'stall', 'repeat', 'divergence'] as const;
export type StaleSign = (typeof STALE_SIGNS)[number];

export interface RangeContext<Params extends ParamDeclarations = ParamDeclarations>
  extends CodeContext<Params> {
  readonly sourceId: string;
  /** When the first missing reading was due. */
  readonly from: Date;
  /** The time of the first reading after the gap. */
  readonly to: Date;
}

type Rows = readonly object[];

export interface FeedSource<Params extends ParamDeclarations = ParamDeclarations> {
  /** What it measures. Sources of one type are fused. */
  readonly type: string;
  readonly everySeconds: number;
  readonly grade: Grade;
  /** Its band while nothing is wrong with it. */
  readonly band: Band;
  /** Who is told when it goes stale. */
  readonly owner?: string;
  /** @default false */
  readonly authoritative?: boolean;
  /** Of its values over ten windows. @default measured from its earlier readings */
  readonly expectedVariance?: number;
  /** Signs that are normal for it, such as `repeat` for a rain gauge. */
  readonly ignore?: readonly StaleSign[];
  /** Gives the rows of a gap, shaped as those of `from`: in one array, or yielded in several. */
  fetchRange?(context: RangeContext<Params>): Promise<Rows> | Rows | AsyncIterable<Rows>;
}

export interface AlertRule {
  readonly type: string;
  /** SQL over one window of the live view: `value`, `min_value`, `max_value`, `sources`, `window_start`. */
  readonly when: string;
  readonly severity: AlertSeverity;
}

/** A measure above the first is a warning, and above the second is critical. */
export interface Levels {
  readonly warning: number;
  readonly critical: number;
}

/** docs/reference/feeds.md gives each one's meaning and default. */
export interface FeedThresholds {
  readonly ingestRate: { percent: number; windows: number; silentIntervals: number };
  readonly rejectPercent: Levels;
  readonly staleTypesPercent: Levels;
  readonly suppressedRatio: Levels;
  readonly duplicatePercent: Levels;
  readonly conflictGroups: Levels;
  readonly offline: { intervals: number; slowestSeconds: number };
  readonly connectivity: { missedBeats: number; percent: number; pollSeconds: readonly number[] };
  readonly reconnect: {
    triesPerStep: number;
    triesPerRun: number;
    baseWaitSeconds: number;
    maxWaitSeconds: number;
  };
  readonly flat: { windows: number; expectedVariance: number };
  readonly stall: { readings: number; percent: number };
  readonly repeat: { readings: number; decimals: number };
  readonly divergence: { windows: number; sigmas: number; others: number };
  readonly backfill: { maxHours: number; minBand: Band };
  readonly sourceCoverage: { green: number; yellow: number };
  readonly alertConfidence: { green: number; yellow: number };
  readonly backfillQueue: { yellow: number; red: number; redAfterHours: number };
}

export interface Feeds<Params extends ParamDeclarations = ParamDeclarations> extends TaskOptions {
  /** The table of readings, as in SQL: `bronze.readings`. */
  readonly from: string;
  /** Its columns. @default source_id, timestamp_utc and value */
  readonly columns?: { readonly source?: string; readonly time?: string; readonly value?: string };
  /** @default 300 */
  readonly windowSeconds?: number;
  /** How long a reading may take to reach the table. Health is judged this far behind the run. @default 0 */
  readonly latencySeconds?: number;
  readonly sources: Readonly<Record<string, FeedSource<Params>>>;
  readonly alerts?: Readonly<Record<string, AlertRule>>;
  readonly thresholds?: { readonly [Name in keyof FeedThresholds]?: Partial<FeedThresholds[Name]> };
}

/** How old a table's latest data may be. */
export interface Freshness {
  readonly warnAfterMinutes?: number;
  /** Past this age the run fails. */
  readonly errorAfterMinutes?: number;
  /** A date or timestamp column. @default `timeColumn`, else the last run that changed the table */
  readonly column?: string;
}
