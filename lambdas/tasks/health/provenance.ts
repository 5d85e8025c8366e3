// Events are read off the difference between two states, so that no change can go unrecorded.
import type { Backfill, Notice } from '../../../pipeline/health.ts';
import { count } from '../../../pipeline/text.ts';
import type { FeedsState, HealthState, SourceState } from './state.ts';

export interface Occurrence {
  readonly kind:
    | 'band'
    | 'flag'
    | 'presence'
    | 'composite'
    | 'mode'
    | 'validation'
    | 'conflict'
    | 'backfill'
    | 'alert';
  readonly subject: string;
  readonly previous?: string;
  readonly current?: string;
  readonly detail?: string;
}

export interface ProvenanceEvent extends Occurrence {
  readonly at: string;
  readonly recordedAt: string;
  readonly runId?: string;
  readonly by?: string;
}

export function changesBetween(
  before: HealthState,
  after: HealthState,
  notices: readonly Notice[],
): Occurrence[] {
  const statuses = new Map(before.backfills.map(({ id, status }) => [id, status]));
  const all: Occurrence[] = [
    ...(after.feeds ? feedChanges(before.feeds, after.feeds) : []),
    ...after.backfills.map(
      (backfill): Occurrence => ({
        kind: 'backfill',
        subject: backfill.id,
        previous: statuses.get(backfill.id),
        current: backfill.status,
        detail: describeBackfill(backfill),
      }),
    ),
    ...notices.map(
      ({ subject, severity, text }): Occurrence => ({
        kind: 'alert',
        subject,
        current: severity,
        detail: text,
      }),
    ),
  ];
  return all.filter(({ previous, current }) => previous !== current);
}

function feedChanges(before: FeedsState | undefined, after: FeedsState): Occurrence[] {
  const sources = new Map(before?.sources.map((source) => [source.id, source]));
  const composites = new Map(before?.types.map(({ type, band }) => [type, band ?? 'none']));
  return [
    { kind: 'mode', subject: 'feeds', previous: before?.mode, current: after.mode },
    ...after.sources.flatMap((source) => sourceChanges(sources.get(source.id), source)),
    ...after.types.map(
      ({ type, band }): Occurrence => ({
        kind: 'composite',
        subject: type,
        previous: composites.get(type),
        current: band ?? 'none',
      }),
    ),
  ];
}

function sourceChanges(before: SourceState | undefined, after: SourceState): Occurrence[] {
  const subject = after.id;
  const presence = ({ online }: SourceState): string => (online ? 'online' : 'offline');
  const signs = ({ flags }: SourceState): string | undefined =>
    flags.map(({ sign }) => sign).join(', ') || undefined;
  const flags =
    after.flags.map(({ sign, since }) => `${sign} since ${since}`).join(', ') || undefined;
  return [
    {
      kind: 'presence',
      subject,
      previous: before && presence(before),
      current: presence(after),
      detail: `last reading: ${after.lastReadingAt ?? 'none'}`,
    },
    {
      kind: 'flag',
      subject,
      previous: before && signs(before),
      current: signs(after),
      detail: flags,
    },
    { kind: 'band', subject, previous: before?.band, current: after.band, detail: flags },
  ];
}

/** Describes what a backfill is to fetch, and its result once it has one. */
export function describeBackfill({ source, from, to, trigger, reason, result }: Backfill): string {
  const intent = `${source} from ${from} to ${to}, triggered by ${trigger}${reason ? `; ${reason}` : ''}`;
  if (!result) return intent;
  const {
    rows,
    firstAt,
    lastAt,
    quarantined,
    duplicates,
    conflicts,
    outside,
    alertsFound = 0,
  } = result;
  const span = firstAt ? ` (${firstAt} to ${lastAt})` : '';
  const others = Object.entries({
    quarantined,
    'already there': duplicates,
    'in conflict': conflicts,
    'outside the gap': outside,
  })
    .filter(([, amount]) => amount > 0)
    .map(([what, amount]) => `, ${amount} ${what}`);
  return `${intent}: ${count(rows, 'row')}${span}${others.join('')}, ${count(alertsFound, 'alert')} found`;
}
