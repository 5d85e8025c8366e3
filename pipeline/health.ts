// What is known about the health of a pipeline's sources, as `steplake health --json` gives it.

import type { AlertSeverity, Band, Grade, StaleSign } from './feed-definition.ts';
import type { EntityKey } from './names.ts';

export type Light = 'green' | 'yellow' | 'red';

export interface Indicators {
  readonly sourceCoverage: Light;
  readonly fusionCompleteness: Light;
  readonly alertConfidence: Light;
  readonly backfillQueue: Light;
}

export const LIGHT_NAMES: Readonly<Record<keyof Indicators, string>> = {
  sourceCoverage: 'source coverage',
  fusionCompleteness: 'fusion completeness',
  alertConfidence: 'alert confidence',
  backfillQueue: 'backfill queue',
};

/** `offline` is a loss of connectivity, and `failing` is the pipeline's own failure to load readings. */
export type FeedMode = 'online' | 'offline' | 'failing';

export interface Flag {
  /** `rejected` says that too many of its readings were quarantined. */
  readonly sign: StaleSign | 'silence' | 'rejected';
  /** When the readings first showed it. */
  readonly since: string;
}

export interface Decision {
  readonly by: string;
  readonly at: string;
}

export interface SourceHealth {
  readonly online: boolean;
  /** Whether it shows one of the four signs, and has not been validated since. */
  readonly stale: boolean;
  readonly band: Band;
  /** Set while it is offline. */
  readonly bandBeforeOutage?: Band;
  readonly type: string;
  readonly grade: Grade;
  readonly owner?: string;
  readonly flags: readonly Flag[];
  readonly lastReadingAt?: string;
  readonly validated?: Decision;
}

/** One type's part of the live view. */
export interface TypeHealth {
  /** Of the latest window that had a healthy source. */
  readonly value?: number;
  readonly windowStart?: string;
  /** Null when no source is left. */
  readonly band: Band | null;
  /** Those that are online and not stale. */
  readonly sources: readonly string[];
  readonly alertsSuspended: boolean;
  /** Set when the value is only the last good one. */
  readonly stale_since_utc?: string;
}

/** A watchdog measure that is past one of its levels. */
export interface Crossing {
  readonly metric: string;
  /** A source, a type, a rule or a table. */
  readonly subject: string;
  readonly level: 'warning' | 'critical';
  readonly text: string;
}

/** An alert rule that holds now. */
export interface OpenAlert {
  readonly rule: string;
  readonly severity: AlertSeverity;
  readonly since: string;
  readonly confidence: Band;
}

/** An episode of an alert rule that lay in a gap, so that the live view did not have it. */
export interface FoundAlert {
  readonly rule: string;
  readonly severity: AlertSeverity;
  /** The start of its first window. */
  readonly at: string;
  /** The fused value in that window. */
  readonly value: number;
}

export interface MissedAlert extends FoundAlert {
  readonly source: string;
  /** The id of the backfill that found it. */
  readonly backfill: string;
  /** In logical time. */
  readonly foundAt: string;
}

export const PENDING_BACKFILL = ['awaiting-approval', 'queued', 'in-review', 'admitted'] as const;

/** `filled` says that the missing readings came by themselves. */
export type BackfillStatus =
  (typeof PENDING_BACKFILL)[number] | 'completed' | 'rejected' | 'filled';

export interface BackfillResult {
  readonly rows: number;
  readonly quarantined: number;
  /** Fetched readings that the table had already. */
  readonly duplicates: number;
  /** Fetched readings that lost to another value for the same time. */
  readonly conflicts: number;
  /** Fetched readings that lay outside the gap, and were left out. */
  readonly outside: number;
  /** The first few conflicts. */
  readonly conflictExamples: readonly { at: string; kept: number; dropped: number }[];
  readonly firstAt?: string;
  readonly lastAt?: string;
  readonly alertsFound?: number;
  /** The first 20 of them, the critical ones first. Absent when there are none. */
  readonly alerts?: readonly FoundAlert[];
}

export interface Backfill {
  readonly id: string;
  readonly source: string;
  readonly from: string;
  readonly to: string;
  readonly trigger: string;
  /** In logical time. */
  readonly queuedAt: string;
  /** In logical time. */
  readonly completedAt?: string;
  readonly status: BackfillStatus;
  /** Why it waits. */
  readonly reason?: string;
  /** Where the fetched rows are kept in the lake. */
  readonly file?: string;
  /** Its place in the order in which backfills enter the table. */
  readonly batch?: number;
  readonly result?: BackfillResult;
}

export interface TableFreshness {
  readonly entity: EntityKey;
  readonly status: 'fresh' | 'warning' | 'error';
  /** Absent when the table has no data. */
  readonly latestAt?: string;
  readonly ageMinutes?: number;
}

export interface HealthReport {
  readonly pipeline: string;
  /** The logical time of the run that last judged it. Absent until one has. */
  readonly asOf?: string;
  readonly runId?: string;
  /** False whenever the live view may be behind. `whyNotCurrent` then says why. */
  readonly current: boolean;
  readonly whyNotCurrent?: string;
  readonly mode: FeedMode;
  readonly stale_since_utc?: string;
  readonly nextPollAt?: string;
  /** Null without feeds, or before they have been judged. None is green unless the view is current. */
  readonly indicators: Indicators | null;
  /** Each light's measure, in words. */
  readonly explanations?: Readonly<Record<keyof Indicators, string>>;
  readonly sources: Readonly<Record<string, SourceHealth>>;
  readonly types: Readonly<Record<string, TypeHealth>>;
  readonly watchdog: readonly Crossing[];
  readonly alerts: readonly OpenAlert[];
  /** Those that `backfills` found. */
  readonly missedAlerts: readonly MissedAlert[];
  /** Those that are pending, and the latest of the others. */
  readonly backfills: readonly Backfill[];
  /** The ages are counted to now. */
  readonly freshness: readonly TableFreshness[];
  /** Set when they are counted to this time instead, as the run that measured them had `--as-of`. */
  readonly freshnessFixedAt?: string;
}

/** A message about health. Delivery is at least once, and each delivery has the same id. */
export interface Notice {
  readonly id: string;
  readonly kind: string;
  readonly subject: string;
  readonly severity: AlertSeverity | 'informational';
  readonly text: string;
  /** In logical time. */
  readonly at: string;
  /** Whose channel it goes to. */
  readonly owner?: string;
  readonly escalate?: boolean;
  readonly retroactive?: boolean;
  readonly confidence?: Band;
}

/** A band's name alone, as in "water-level, low", would read as a low value. */
export function describeBand(band: Band): string {
  return `${band} confidence`;
}

export function isPending({ status }: Backfill): boolean {
  return PENDING_BACKFILL.some((pending) => pending === status);
}

export function describeSource({ online, flags }: SourceHealth): string {
  const signs = flags.map(({ sign }) => sign).join(', ');
  return `${online ? 'online' : 'offline'}${signs && `, flagged (${signs})`}`;
}
