import type { Flag } from '../../../pipeline/health.ts';
import type { FeedSourcePlan, FeedsPlan } from '../../../pipeline/plan.ts';
import { type Gap, missedBeats, type Presence } from './presence.ts';
import { bandOf } from './standing.ts';
import { iso, type SourceState } from './state.ts';
import type { Survey } from './survey.ts';

function isConnectivity({ sources, thresholds }: FeedsPlan, silent: number): boolean {
  return silent > 0 && silent * 100 >= sources.length * thresholds.connectivity.percent;
}

export function quietSources(
  { sources, thresholds }: FeedsPlan,
  { lastAt }: Presence,
  now: number,
): FeedSourcePlan[] {
  return sources.filter(
    (source) =>
      missedBeats(source, lastAt.get(source.id), now) >= thresholds.connectivity.missedBeats,
  );
}

export function hasLostConnectivity({ feeds, now }: Survey, presence: Presence): boolean {
  return isConnectivity(feeds, quietSources(feeds, presence, now).length);
}

/**
 * Whether so many sources had the same gap that it counts as a network outage, even though no run
 * observed one.
 */
export function wasShared(feeds: FeedsPlan, gap: Gap, all: readonly Gap[]): boolean {
  const middle = (gap.from + gap.to) / 2;
  const sharing = all.filter(({ from, to }) => from <= middle && middle < to).length;
  return sharing > 1 && isConnectivity(feeds, sharing);
}

/** `excused` says that connectivity is, or just was, lost. Silence is then no source's own fault. */
export function judgeSources(
  survey: Survey,
  presence: Presence,
  signs: readonly (Flag & { source: string })[],
  excused: boolean,
): SourceState[] {
  const { feeds, now } = survey;
  const { offline } = feeds.thresholds;

  return feeds.sources.map((source) => {
    const { id, everySeconds } = source;
    const before = survey.before.get(id);
    const lastAt = presence.lastAt.get(id);
    const watched = everySeconds <= offline.slowestSeconds;
    const online =
      lastAt !== undefined && !(watched && missedBeats(source, lastAt, now) >= offline.intervals);

    const gaps = presence.gaps.filter((gap) => gap.source === id);
    const silences = [
      ...gaps.filter((gap) => !wasShared(feeds, gap, presence.gaps)).map(({ from }) => from),
      ...(online || lastAt === undefined ? [] : [lastAt + everySeconds * 1000]),
    ];
    const all: Flag[] = [
      ...(before ? standingFlags(source, before, lastAt, gaps) : []),
      ...(excused ? [] : silences.map((from): Flag => ({ sign: 'silence', since: iso(from) }))),
      ...signs.filter((flag) => flag.source === id).map(({ sign, since }) => ({ sign, since })),
    ];
    const flags = all.filter((flag) => all.find(({ sign }) => sign === flag.sign) === flag);

    return {
      ...before,
      id,
      online,
      flags,
      band: bandOf(source, { online, flags }),
      lastReadingAt: lastAt === undefined ? undefined : iso(lastAt),
      bandBeforeOutage: online ? undefined : bandBeforeOutage(source, before),
    };
  });
}

export function bandBeforeOutage(
  source: FeedSourcePlan,
  before: SourceState | undefined,
): SourceState['band'] {
  return before?.bandBeforeOutage ?? before?.band ?? source.band;
}

/**
 * Only an operator's validation clears a flag. The exception is a silence that turns out to have
 * been a late delivery.
 */
function standingFlags(
  { everySeconds }: FeedSourcePlan,
  before: SourceState,
  lastAt: number | undefined,
  gaps: readonly Gap[],
): Flag[] {
  const knownAt = Date.parse(before.lastReadingAt ?? '');
  const wasOnlyLate = lastAt !== undefined && lastAt > knownAt && gaps.length === 0;
  const isLatestSilence = ({ sign, since }: Flag): boolean =>
    sign === 'silence' && since === iso(knownAt + everySeconds * 1000);
  return before.flags.filter((flag) => !(wasOnlyLate && isLatestSilence(flag)));
}
