import { type Indicators, isPending, LIGHT_NAMES, type Light } from '../../../pipeline/health.ts';
import type { FeedsPlan } from '../../../pipeline/plan.ts';
import { listSome } from '../../../pipeline/text.ts';
import { isHealthy, membersOf, typesOf } from './standing.ts';
import type { FeedsState, HealthState } from './state.ts';
import { HOUR_MS } from './state.ts';

interface Lit {
  readonly light: Light;
  readonly why: string;
}

export type Lights = Record<keyof Indicators, Lit>;

/** The lights of a view that is not current are never green, as nothing is known of the present. */
export function lightsOf(
  feeds: FeedsPlan,
  state: HealthState,
  isCurrent: boolean,
): Lights | undefined {
  const lights = lastMeasured(feeds, state);
  if (!lights || isCurrent) return lights;
  const dimmed = Object.entries(lights).map(([name, { light, why }]) => [
    name,
    { light: light === 'green' ? 'yellow' : light, why: `not current; when last judged, ${why}` },
  ]);
  return Object.fromEntries(dimmed) as Lights;
}

function lastMeasured(
  feeds: FeedsPlan,
  { feeds: latest, replay, backfills }: HealthState,
): Lights | undefined {
  const state = replay ?? latest;
  if (!state) return undefined;
  const { thresholds } = feeds;
  const covering = state.sources.filter(({ online, flags }) => online && flags.length === 0).length;
  const open = state.rules.flatMap((rule) => rule.open ?? []);
  const confident = open.filter(({ confidence }) => confidence !== 'low').length;
  const sources = state.sources.length || feeds.sources.length;
  return {
    sourceCoverage: {
      light: byShare(covering / sources, thresholds.sourceCoverage),
      why: `${covering} of ${sources} sources are online and unflagged`,
    },
    fusionCompleteness: completeness(feeds, state),
    alertConfidence:
      open.length === 0
        ? { light: 'green', why: 'no alert is open' }
        : {
            light: byShare(confident / open.length, thresholds.alertConfidence),
            why: `${confident} of ${open.length} open alerts have medium or better confidence`,
          },
    backfillQueue: queue(feeds, replay ? [] : backfills, state.asOf),
  };
}

function byShare(share: number, { green, yellow }: { green: number; yellow: number }): Light {
  if (share >= green / 100) return 'green';
  return share >= yellow / 100 ? 'yellow' : 'red';
}

function completeness(feeds: FeedsPlan, { sources }: FeedsState): Lit {
  const bands = typesOf(feeds).map((type) => ({
    type,
    bands: membersOf(feeds, sources, type)
      .filter(isHealthy)
      .map(({ band }) => band),
  }));
  const having = (test: (all: readonly string[]) => boolean): string =>
    listSome(bands.filter((one) => test(one.bands)).map(({ type }) => type));
  const none = having((all) => all.length === 0);
  if (none) return { light: 'red', why: `no source is left for ${none}` };
  const low = having((all) => all.every((band) => band === 'low'));
  return low
    ? { light: 'yellow', why: `only sources of low confidence are left for ${low}` }
    : { light: 'green', why: 'every type has a medium or better source' };
}

function queue({ thresholds }: FeedsPlan, backfills: HealthState['backfills'], asOf: string): Lit {
  const { yellow, red, redAfterHours } = thresholds.backfillQueue;
  const pending = backfills.filter(isPending);
  const overdue = pending.some(
    ({ queuedAt }) => Date.parse(asOf) - Date.parse(queuedAt) > redAfterHours * HOUR_MS,
  );
  const why = `${pending.length} pending${overdue ? `, the oldest for over ${redAfterHours} h` : ''}`;
  if (overdue || pending.length >= red) return { light: 'red', why };
  return { light: pending.length >= yellow ? 'yellow' : 'green', why };
}

/** For a run's summary. */
export function describeLights(feeds: FeedsPlan, state: HealthState): string {
  const { mode, sources = [] } = state.replay ?? state.feeds ?? {};
  const lights = Object.entries(lastMeasured(feeds, state) ?? {})
    .filter(([, { light }]) => light !== 'green')
    .map(([name, { light }]) => `${LIGHT_NAMES[name as keyof Indicators]} is ${light}`);
  const flagged = sources.filter(({ flags }) => flags.length > 0).map(({ id }) => id);
  const remarks = [
    ...(mode === 'online' ? [] : [`mode ${mode}`]),
    ...(state.replay ? ['looked back'] : []),
    ...lights,
  ];
  // Enough other sources can keep every light green.
  if (remarks.length === 0 && flagged.length > 0) return `flagged: ${listSome(flagged)}`;
  return remarks.join(', ') || 'all lights are green';
}
