// All that is wrong with one source of the feeds, as one item.

import { whyNotAutomatic } from '../lambdas/tasks/health/backfill/queue.ts';
import { SIGN_TEXTS } from '../lambdas/tasks/health/stale-signs.ts';
import { rejectedFlag } from '../lambdas/tasks/health/standing.ts';
import {
  describeBand,
  type Flag,
  type HealthReport,
  type SourceHealth,
} from '../pipeline/health.ts';
import type { FeedSourcePlan, FeedsPlan } from '../pipeline/plan.ts';
import { count, shellWord } from '../pipeline/text.ts';
import type { HealthAttention } from './health-attention.ts';

const FLAG_TEXTS: Record<Flag['sign'], string> = {
  ...SIGN_TEXTS,
  silence: 'it fell silent',
  rejected: 'its readings went to the quarantine',
};

export function sourceAttention(
  { sources, watchdog, asOf = '' }: HealthReport,
  feeds: FeedsPlan,
  declared: FeedSourcePlan,
): Omit<HealthAttention, 'about'> | undefined {
  const { id, type, owner, everySeconds } = declared;
  const source = Object.hasOwn(sources, id) ? sources[id] : undefined;
  const rate = watchdog.find(({ metric, subject }) => metric === 'ingest-rate' && subject === id);
  if (!source || (source.online && source.flags.length === 0 && !rate)) return undefined;

  const { online, flags, band, lastReadingAt } = source;
  const isRejected = rejectedFlag(source) !== undefined;
  const isSilent = rate?.level === 'critical' || (!online && !isRejected);
  const silence = lastReadingAt
    ? `has been silent since ${lastReadingAt}`
    : 'has never sent a reading';
  const fault = flags.length > 0 ? 'is flagged' : 'sends too few readings';
  const check = `that ${id} has power and a connection, and that its readings reach ${feeds.from}`;
  const validate = `steplake sources validate ${id.startsWith('-') ? '-- ' : ''}${shellWord(id)}`;
  return {
    level: rate?.level === 'critical' ? 'error' : 'warning',
    title: `${id} ${isSilent ? silence : fault}`,
    details: [
      `It should report ${type} every ${count(everySeconds, 'second')}, and now has ${describeBand(band)}.`,
      owner ? `Its owner is ${owner}.` : 'It has no declared owner.',
      ...flags
        .filter(({ sign }) => !(isSilent && sign === 'silence'))
        .map(({ sign, since }) => `It was flagged at ${since}, because ${FLAG_TEXTS[sign]}.`),
      ...(rate && !isSilent ? [rate.text] : []),
      ...(isSilent ? [backfillOutlook(feeds, declared, source, asOf)] : []),
    ],
    steps: [
      ...(isSilent || rate
        ? [{ why: `${owner ? `Ask ${owner} to check` : 'Check'} ${check}` }]
        : []),
      ...(isRejected
        ? [{ why: 'See why its readings were quarantined', command: 'steplake quarantine' }]
        : []),
      // A source cannot be validated until its readings arrive.
      ...(online && flags.length > 0
        ? [{ why: `Once you trust ${id} again`, command: validate }]
        : []),
    ],
  };
}

/** What will become of the gap, by the rule that queues it when the source returns. */
function backfillOutlook(
  feeds: FeedsPlan,
  declared: FeedSourcePlan,
  { lastReadingAt, band, bandBeforeOutage = band }: SourceHealth,
  asOf: string,
): string {
  if (!lastReadingAt)
    return 'No backfill will follow, because a gap begins only after a first reading.';
  if (!declared.canFetch)
    return 'No backfill will follow, because it has no fetchRange. The gap stays unless the missing readings land.';
  const length = Date.parse(asOf) - Date.parse(lastReadingAt) - declared.everySeconds * 1000;
  const obstacle = whyNotAutomatic(feeds, declared, bandBeforeOutage, length);
  if (obstacle) return `When it returns, a backfill will wait for approval, because ${obstacle}.`;
  const review =
    declared.grade === 'C' ? ' Its rows are of grade C, so they will wait for review.' : '';
  return `When it returns, a backfill will fetch the gap by itself, unless the gap is by then longer than ${feeds.thresholds.backfill.maxHours} h.${review}`;
}
