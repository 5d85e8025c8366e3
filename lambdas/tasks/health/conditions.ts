// What is wrong with the feeds now. Each condition is announced once, when it begins.
import type { StaleSign } from '../../../pipeline/feed-definition.ts';
import { describeBand, type Notice } from '../../../pipeline/health.ts';
import { tableName } from '../../../pipeline/names.ts';
import type { FeedSourcePlan, FeedsPlan } from '../../../pipeline/plan.ts';
import { listSome, shellWord } from '../../../pipeline/text.ts';
import { SIGN_TEXTS } from './stale-signs.ts';
import {
  isHealthy,
  membersOf,
  rejectedFlag,
  SEVERAL,
  silenceFlag,
  staleFlags,
} from './standing.ts';
import type { FeedsState, SourceState } from './state.ts';

type Condition = Omit<Notice, 'id' | 'at'>;

export function announce(
  feeds: FeedsPlan,
  state: FeedsState,
  before: FeedsState | undefined,
): { announced: string[]; notices: Notice[] } {
  const keyOf = ({ kind, subject }: Condition): string => `${kind}/${subject}`;
  const known = new Set(before?.announced);
  const holding = conditionsOf(feeds, state);
  const begun = [
    ...holding.filter((condition) => !known.has(keyOf(condition))),
    ...recovery(state, before),
  ];
  // While the sources cannot be observed, their earlier conditions are assumed to hold still.
  const unseen =
    state.mode === 'online' ? [] : [...known].filter((key) => !key.startsWith('mode-'));
  return {
    announced: [...new Set([...unseen, ...holding.map(keyOf)])],
    notices: begun.map((condition) => ({
      ...condition,
      id: `${keyOf(condition)}/${state.asOf}`,
      at: state.asOf,
    })),
  };
}

function conditionsOf(feeds: FeedsPlan, state: FeedsState): Condition[] {
  const { mode, staleSince } = state;
  const crossings = state.watchdog
    .filter(
      ({ level, metric }) =>
        level === 'critical' && !(mode !== 'online' && metric === 'ingest-rate'),
    )
    .map(
      ({ metric, subject, text }): Condition => ({
        kind: `watchdog-${metric}`,
        subject,
        severity: 'high',
        text,
      }),
    );
  if (mode === 'failing') {
    const text = `The pipeline failed to load ${tableName(feeds.from)}, so the view is as of ${staleSince} and no alert can fire.`;
    return [
      { kind: 'mode-failing', subject: 'feeds', severity: 'critical', escalate: true, text },
      ...crossings,
    ];
  }

  const flagged = feeds.sources.flatMap((source, index) => {
    const standing = state.sources[index] as SourceState;
    return [...wentStale(feeds, source, standing), ...wasRejected(feeds, source, standing)];
  });
  if (mode === 'online') return [...outages(feeds, state), ...flagged, ...crossings];
  const text = `Connectivity is lost. The view is as of ${staleSince}, and types with no source fire no alerts.`;
  return [
    { kind: 'mode-offline', subject: 'feeds', severity: 'high', text },
    ...flagged,
    ...crossings,
  ];
}

function outages(feeds: FeedsPlan, { types, sources }: FeedsState): Condition[] {
  return types.flatMap(({ type, band, alertsSuspended }) => {
    const members = membersOf(feeds, sources, type);
    const out = members.filter((source) => !isHealthy(source)).map(({ id }) => id);
    const silent = members
      .filter((source) => silenceFlag(source) || !(source.online || rejectedFlag(source)))
      .map(
        (source): Condition => ({
          kind: 'source-silent',
          subject: source.id,
          severity: 'medium',
          text: `${source.id} ${source.lastReadingAt ? `fell silent at ${silenceFlag(source)?.since ?? source.lastReadingAt}` : 'has not been heard from'}, and now has ${describeBand(source.band)}. Monitor ${type} more closely.`,
        }),
      );
    if (out.length < SEVERAL) return silent;
    const effect = alertsSuspended
      ? 'Its alerts are suspended.'
      : `The type now has ${band ? describeBand(band) : 'no source'}.`;
    return [
      ...silent,
      {
        kind: 'type-degraded',
        subject: type,
        severity: 'high',
        text: `${out.length} sources of ${type} are out: ${listSome(out)}. ${effect}`,
      },
    ];
  });
}

function wentStale(feeds: FeedsPlan, source: FeedSourcePlan, state: SourceState): Condition[] {
  const flags = staleFlags(state);
  if (flags.length === 0) return [];
  const signs = flags
    .map(({ sign, since }) => `${SIGN_TEXTS[sign as StaleSign]} (since ${since})`)
    .join(', and ');
  return [forOwner(feeds, source, state, { kind: 'source-stale', fault: `is stale: ${signs}` })];
}

function wasRejected(feeds: FeedsPlan, source: FeedSourcePlan, state: SourceState): Condition[] {
  const flag = rejectedFlag(state);
  if (!flag) return [];
  const fault = `has had readings quarantined since ${flag.since}, and steplake quarantine says why`;
  return [forOwner(feeds, source, state, { kind: 'source-rejected', fault })];
}

function forOwner(
  feeds: FeedsPlan,
  { id, type, owner, authoritative }: FeedSourcePlan,
  { band }: SourceState,
  { kind, fault }: { kind: string; fault: string },
): Condition {
  const isOnlyAuthority =
    authoritative &&
    feeds.sources.filter((other) => other.type === type && other.authoritative).length === 1;
  const escalate =
    isOnlyAuthority &&
    feeds.alerts.some((rule) => rule.type === type && rule.severity === 'critical');
  return {
    kind,
    subject: id,
    severity: escalate ? 'high' : 'medium',
    owner,
    text: `${id} ${fault}. It now has ${describeBand(band)}. Once it is fixed: steplake sources validate ${shellWord(id)}`,
    ...(escalate && { escalate }),
  };
}

function recovery({ mode }: FeedsState, before: FeedsState | undefined): Condition[] {
  if (mode !== 'online' || (before?.mode ?? mode) === mode) return [];
  return [
    {
      kind: 'mode-online',
      subject: 'feeds',
      severity: 'informational',
      text: 'Readings are arriving again, and the view is current.',
    },
  ];
}
