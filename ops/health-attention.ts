// What a health report asks of its reader, in words. The terminal and the page both show these.

import { describeAge } from '../pipeline/freshness.ts';
import { type Backfill, describeBand, type HealthReport, LIGHT_NAMES } from '../pipeline/health.ts';
import { type EntityKey, FEEDS, tableName } from '../pipeline/names.ts';
import { entityOf, type FeedsPlan, feedsOf, type Plan } from '../pipeline/plan.ts';
import { aimCommands } from '../pipeline/suggested-commands.ts';
import { count } from '../pipeline/text.ts';
import { sourceAttention } from './source-attention.ts';

export interface HealthAttention {
  level: 'error' | 'warning';
  about: 'feeds' | 'freshness';
  entity?: EntityKey;
  /** It has no full stop, and nor has a step's `why`. Each detail is a sentence. */
  title: string;
  details: string[];
  steps: { why: string; command?: string }[];
}

type Item = Omit<HealthAttention, 'about'>;

// Nobody acknowledges an alert from the past, so it leaves by itself. The report keeps it for longer.
const MISSED_ALERT_SHOWN_MS = 24 * 3_600_000;

/** Everything in a report that needs attention, the errors first. `polls` is true on a stack. */
export function healthAttention(
  report: HealthReport,
  plan: Plan,
  { flags, polls }: { flags: string; polls: boolean },
): HealthAttention[] {
  if (!report.asOf) return [];
  const feeds = feedsOf(plan);
  const ofFeeds = feeds ? feedItems(report, feeds, polls) : [];
  // Without feeds, the view is behind only for want of a run, which a stale table says already.
  const stale = staleTables(report, plan);
  const behind = feeds || stale.length > 0 ? [] : notCurrent(report);
  const items = [
    ...ofFeeds.map((item): HealthAttention => ({ ...item, about: 'feeds' })),
    ...[...stale, ...behind, ...fixedAges(report)].map(
      (item): HealthAttention => ({ ...item, about: 'freshness' }),
    ),
  ];
  return items
    .sort((a, b) => Number(b.level === 'error') - Number(a.level === 'error'))
    .map(({ steps, ...item }) => ({
      ...item,
      steps: steps.map(({ why, command }) =>
        command ? { why, command: aimCommands(command, flags) } : { why },
      ),
    }));
}

function feedItems(report: HealthReport, feeds: FeedsPlan, polls: boolean): Item[] {
  return [
    ...(report.mode === 'offline' ? [lostConnectivity(report, polls)] : notCurrent(report)),
    ...openAlerts(report),
    ...missedAlerts(report),
    ...feeds.sources.flatMap((source) => sourceAttention(report, feeds, source) ?? []),
    ...suspendedTypes(report),
    ...crossings(report),
    ...report.backfills.flatMap((backfill) => waitingBackfill(backfill, feeds) ?? []),
    ...longQueue(report),
  ];
}

function notCurrent({ whyNotCurrent, stale_since_utc, mode }: HealthReport): Item[] {
  if (!whyNotCurrent) return [];
  const isFailing = mode === 'failing';
  return [
    {
      level: isFailing ? 'error' : 'warning',
      title: `The view is not current: ${whyNotCurrent}`,
      details: [
        ...(stale_since_utc ? [`It is as of ${stale_since_utc}.`] : []),
        ...(isFailing ? ['No alert can fire.'] : []),
      ],
      steps: [
        isFailing
          ? { why: 'See why the load failed', command: 'steplake dlq' }
          : { why: 'Bring it up to date', command: 'steplake run' },
      ],
    },
  ];
}

function lostConnectivity({ stale_since_utc, nextPollAt }: HealthReport, polls: boolean): Item {
  const look = `steplake run --select +${FEEDS}`;
  return {
    level: 'error',
    title: 'The view is not current: connectivity is lost',
    details: [
      `It is as of ${stale_since_utc}.`,
      ...(polls && nextPollAt ? [`The next poll is due at ${nextPollAt}.`] : []),
    ],
    steps: [
      { why: 'Check the network or the gateway that the silent sources share' },
      polls
        ? { why: 'Look for readings now', command: look }
        : { why: 'Keep looking for readings until they return', command: `${look} --poll` },
    ],
  };
}

function openAlerts({ alerts }: HealthReport): Item[] {
  return alerts.map(({ rule, severity, since, confidence }) => ({
    level: severity === 'critical' || severity === 'high' ? 'error' : 'warning',
    title: `Alert ${rule} (${severity} severity) has held since ${since}`,
    details: [`Its readings have ${describeBand(confidence)}.`],
    steps: [],
  }));
}

function missedAlerts({ missedAlerts: missed, asOf = '' }: HealthReport): Item[] {
  return missed
    .filter(({ foundAt }) => Date.parse(asOf) - Date.parse(foundAt) < MISSED_ALERT_SHOWN_MS)
    .map(({ rule, severity, at, value, source, backfill }) => ({
      level: 'warning',
      title: `Alert ${rule} (${severity} severity) was missed at ${at}`,
      details: [
        `A backfill of ${source} found it. The value was ${Number(value.toPrecision(6))}, and no alert fired at the time.`,
      ],
      steps: [{ why: 'See the readings', command: `steplake backfill show ${backfill}` }],
    }));
}

function suspendedTypes({ types, mode }: HealthReport): Item[] {
  if (mode === 'failing') return [];
  return Object.entries(types)
    .filter(([, { alertsSuspended }]) => alertsSuspended)
    .map(([type, { band }]) => ({
      level: 'error',
      title: `Alerts on ${type} are suspended`,
      details: [
        band
          ? `The sources that are left have ${describeBand(band)}.`
          : 'No healthy source is left.',
      ],
      steps: [],
    }));
}

/** A source's ingest rate is told with the source. */
function crossings({ watchdog }: HealthReport): Item[] {
  return watchdog
    .filter(({ metric }) => metric !== 'ingest-rate')
    .map(({ metric, subject, level, text }) => {
      const entity = metric === 'reject-rate' ? (subject as EntityKey) : undefined;
      return {
        level: level === 'critical' ? 'error' : 'warning',
        ...(entity && { entity }),
        title: text.replace(/\.$/, ''),
        details: [`That is past the watchdog's ${level} level for ${metric}.`],
        steps: entity ? [{ why: 'See why', command: `steplake quarantine list ${entity}` }] : [],
      };
    });
}

function waitingBackfill(
  { id, source, from, to, status, reason }: Backfill,
  { sources }: FeedsPlan,
): Item | undefined {
  if (status !== 'awaiting-approval' && status !== 'in-review' && status !== 'queued')
    return undefined;
  const canFetch = sources.some((declared) => declared.id === source && declared.canFetch);
  const approve = { why: `To backfill ${source}`, command: `steplake backfill approve ${id}` };
  const { state, steps } = {
    'awaiting-approval': { state: 'waits for approval', steps: [approve] },
    'in-review': {
      state: 'waits for review',
      steps: [{ why: 'Review its rows', command: `steplake backfill show ${id}` }, approve],
    },
    // A run fetches what it queues, so this one was approved since, or its source did not answer.
    queued: {
      state: 'has not been fetched yet',
      steps: [{ why: 'Fetch it', command: 'steplake run' }],
    },
  }[status];
  const cannotGoOn = !canFetch && status !== 'in-review';
  return {
    level: 'warning',
    title: `The backfill of ${source} ${cannotGoOn ? 'cannot be fetched' : state}`,
    details: [
      `The gap is from ${from} to ${to}.`,
      ...(reason ? [`It waits because ${reason.replace(/\.$/, '')}.`] : []),
    ],
    steps: [
      ...(cannotGoOn
        ? [{ why: `Land the missing readings, or give ${source} a fetchRange` }]
        : steps),
      { why: 'To leave the gap as it is', command: `steplake backfill reject ${id}` },
    ],
  };
}

/** Each of the other lights is explained by an item about a source or an alert. */
function longQueue({ indicators, explanations }: HealthReport): Item[] {
  if (indicators?.backfillQueue !== 'red') return [];
  return [
    {
      level: 'error',
      title: `The ${LIGHT_NAMES.backfillQueue} is red: ${explanations?.backfillQueue}`,
      details: [],
      steps: [{ why: 'List them', command: 'steplake backfill list' }],
    },
  ];
}

function staleTables({ freshness }: HealthReport, plan: Plan): Item[] {
  return freshness.flatMap((table): Item[] => {
    const { entity, status } = table;
    if (status === 'fresh') return [];
    const { warnAfterMinutes, errorAfterMinutes } = entityOf(plan, entity).freshness ?? {};
    const limit = (status === 'error' ? errorAfterMinutes : warnAfterMinutes) ?? 0;
    return [
      {
        level: status,
        entity,
        title: `${tableName(entity)} is stale`,
        details: [`${describeAge(table)}.`, `Its ${status} age is ${count(limit, 'minute')}.`],
        steps: [
          { why: 'Check that its source still delivers, and that the pipeline still runs' },
          { why: 'Once new data has arrived', command: 'steplake run' },
        ],
      },
    ];
  });
}

function fixedAges({ freshnessFixedAt }: HealthReport): Item[] {
  if (!freshnessFixedAt) return [];
  return [
    {
      level: 'warning',
      title: `The ages of tables are counted to ${freshnessFixedAt}, and not to now`,
      details: ['The run that measured them was given that time with --as-of.'],
      steps: [{ why: 'Measure them as of now', command: 'steplake run' }],
    },
  ];
}
