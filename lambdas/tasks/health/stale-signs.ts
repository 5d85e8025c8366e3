// The four signs of a feed that still reports, and no longer tells the truth. Each is a query for
// the stretches that show it: their `source`, when they `began`, and whether they are `fresh`.
import { STALE_SIGNS, type StaleSign } from '../../../pipeline/feed-definition.ts';
import type { Flag } from '../../../pipeline/health.ts';
import { instant, sourcesRelation, windowOf } from './readings.ts';
import { isStale } from './standing.ts';
import { iso } from './state.ts';
import { SPREAD_WINDOWS, type Survey } from './survey.ts';

export const SIGN_TEXTS: Record<StaleSign, string> = {
  flat: 'its values have stopped varying',
  stall: 'its timestamps have stopped advancing',
  repeat: 'it repeats one value',
  divergence: 'it has drifted from the other sources of its type',
};

export async function findSigns(survey: Survey): Promise<(Flag & { source: string })[]> {
  const { db, feeds, points, before, now } = survey;
  const sources = sourcesRelation(feeds, {
    expected: ({ expectedVariance }) => `${expectedVariance ?? 'null'}::double`,
    trusted_after: ({ id }) => instant(before.get(id)?.trustedAfter),
    stale: ({ id }) => String(isStale(before.get(id) ?? { online: true, flags: [] })),
  });
  const unanswered = STALE_SIGNS.map(
    (sign) => `
    select source, '${sign}' as sign, min(began) as since from (${QUERIES[sign](survey)}) join sources using (source)
    where fresh and (began > trusted_after) is not false group by source`,
  );
  const found = await db.rows<{ source: string; sign: StaleSign; since: number }>(`
    with sources as ${sources},
      points as (from ${points} join sources using (source)),
      windows as (
        select source, type, expected, stale, ${windowOf(feeds)} as start, count(*) as n, avg(value) as mean, var_pop(value) as variance,
          min(value) as least, max(value) as most, min(at_ms) as first_at,
          -- A window is judged once it is over, which may be a run after its readings came.
          max(fresh) > 0 or start = max(start) over (partition by source) as fresh
        from points where start + ${feeds.windowSeconds * 1000} <= ${now} group by source, type, expected, stale, start)
    ${unanswered.join(' union all ')} order by since, source, sign`);
  const ignored = new Map(feeds.sources.map(({ id, ignore }) => [id, ignore]));
  return found
    .filter(({ source, sign }) => !ignored.get(source)?.includes(sign))
    .map((flag) => ({ ...flag, since: iso(flag.since) }));
}

const QUERIES: Record<StaleSign, (survey: Survey) => string> = {
  flat({ feeds }) {
    const { windows, expectedVariance } = feeds.thresholds.flat;
    return `
      select source, min(first_at) over stretch as began, fresh from windows
      window stretch as (partition by source order by start rows ${windows - 1} preceding),
        earlier as (partition by source order by start rows between ${2 * windows - 1} preceding and ${windows} preceding)
      qualify count(*) over stretch = ${windows} and min(least) over stretch = max(most) over stretch
        and coalesce(expected, avg(variance) over earlier + var_pop(mean) over earlier) > ${expectedVariance}`;
  },

  stall({ feeds }) {
    const { readings, percent } = feeds.thresholds.stall;
    // Counted by delivery, so that a file which lands three times is no stall.
    return `
      select source, min(at_ms) over recent as began, max(fresh) over recent > 0 as fresh from points
      window recent as (partition by source order by at_ms
        range greatest(0, ceil(every * ${((readings - 1) * percent) / 100}) - 1)::bigint preceding)
      qualify sum(copies) over recent >= ${readings}`;
  },

  repeat({ feeds }) {
    const { readings, decimals } = feeds.thresholds.repeat;
    const rounded = `round(value, ${decimals})`;
    return `
      select source, min(at_ms) over recent as began, max(fresh) over recent > 0 as fresh from points
      window recent as (partition by source order by at_ms rows ${readings - 1} preceding)
      qualify count(*) over recent = ${readings} and min(${rounded}) over recent = max(${rounded}) over recent`;
  },

  divergence({ feeds }) {
    const { windows, sigmas, others } = feeds.thresholds.divergence;
    // Two peers can agree by chance, so σ includes their own scatter, and is taken over several
    // windows.
    return `
      select source, min(first_at) over stretch as began, fresh from (
        select source, start, first_at, fresh,
          peers >= ${others} and abs(mean - their_mean) > ${sigmas} * sqrt(avg(their_variance) over recent) + 1e-9 * abs(mean) as astray
        from (
          select source, start, first_at, fresh, mean, count(*) over peers as peers, avg(mean) over peers as their_mean,
            var_samp(mean) over peers + avg(variance) over peers as their_variance
          from windows where not stale
          window peers as (partition by type, start order by source rows between unbounded preceding and unbounded following exclude current row))
        window recent as (partition by source order by start rows ${SPREAD_WINDOWS - 1} preceding))
      window stretch as (partition by source order by start rows ${windows - 1} preceding)
      qualify count(*) filter (astray) over stretch = ${windows}`;
  },
};
