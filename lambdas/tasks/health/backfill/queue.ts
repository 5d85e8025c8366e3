import type { Band } from '../../../../pipeline/feed-definition.ts';
import { fingerprint } from '../../../../pipeline/fingerprint.ts';
import { type Backfill, describeBand, isPending } from '../../../../pipeline/health.ts';
import type { FeedSourcePlan, FeedsPlan } from '../../../../pipeline/plan.ts';
import { bandBeforeOutage, wasShared } from '../judge-sources.ts';
import type { Gap } from '../presence.ts';
import { rankOf } from '../standing.ts';
import { type HealthState, HOUR_MS, iso } from '../state.ts';
import type { Survey } from '../survey.ts';

// A source that flaps would otherwise queue without end.
const UNFETCHED_PER_SOURCE = 10;
// Only this many finished backfills stay in the state. The provenance events record all of them.
const ENDED_KEPT = 50;

export function isUnfetched({ status }: Backfill): boolean {
  return status === 'queued' || status === 'awaiting-approval';
}

export function queueBackfills(
  { feeds, before }: Survey,
  existing: readonly Backfill[],
  gaps: readonly Gap[],
  { at, wasOffline }: { at: string; wasOffline: boolean },
): Backfill[] {
  const forgotten = new Set(
    existing.filter((backfill) => !isPending(backfill)).slice(0, -ENDED_KEPT),
  );
  const backfills = existing.filter((backfill) => !forgotten.has(backfill));

  for (const source of feeds.sources) {
    for (const gap of gaps.filter((one) => one.source === source.id)) {
      const waiting = backfills.filter(
        (backfill) => backfill.source === source.id && isUnfetched(backfill),
      );
      const widened = waiting.length >= UNFETCHED_PER_SOURCE ? waiting.at(-1) : undefined;
      const from = widened ? Date.parse(widened.from) : gap.from;
      const band = bandBeforeOutage(source, before.get(source.id));
      const reason = whyNotAutomatic(feeds, source, band, gap.to - from);
      const backfill: Backfill = {
        id: widened?.id ?? `bf-${fingerprint([source.id, from]).slice(0, 10)}`,
        source: source.id,
        from: iso(from),
        to: iso(gap.to),
        trigger:
          wasOffline || wasShared(feeds, gap, gaps)
            ? 'the return of connectivity'
            : 'the end of its silence',
        queuedAt: widened?.queuedAt ?? at,
        status: reason ? 'awaiting-approval' : 'queued',
        reason,
      };
      backfills[widened ? backfills.indexOf(widened) : backfills.length] = backfill;
    }
  }
  return backfills;
}

/** `band` is the one that the source had before the gap, and `length` is in milliseconds. */
export function whyNotAutomatic(
  { thresholds }: FeedsPlan,
  source: FeedSourcePlan,
  band: Band,
  length: number,
): string | undefined {
  const { maxHours, minBand } = thresholds.backfill;
  if (!source.canFetch) return 'the source has no fetchRange';
  if (length > maxHours * HOUR_MS) return `the gap is longer than ${maxHours} h`;
  return rankOf(band) < rankOf(minBand)
    ? `it had ${describeBand(band)} before the outage`
    : undefined;
}

export function withBackfill(
  state: HealthState,
  id: string,
  change: Partial<Backfill>,
): HealthState {
  return {
    ...state,
    backfills: state.backfills.map((backfill) =>
      backfill.id === id ? { ...backfill, ...change } : backfill,
    ),
  };
}

/** Gives fetched rows their place in the order in which backfills enter the table. */
export function admitted(state: HealthState, id: string): HealthState {
  const batch = state.batches + 1;
  return withBackfill({ ...state, batches: batch }, id, {
    status: 'admitted',
    batch,
    reason: undefined,
  });
}
