import type { Levels } from '../../../pipeline/feed-definition.ts';
import type { Crossing } from '../../../pipeline/health.ts';
import type { FeedsPlan } from '../../../pipeline/plan.ts';
import { count, percent } from '../../../pipeline/text.ts';
import type { Outcome } from '../../ledger/records.ts';
import { rowsJudged } from '../../run/outcomes.ts';
import { heardAt, missedBeats, type Presence } from './presence.ts';
import { sourcesRelation, windowOf } from './readings.ts';
import { isStale, membersOf, typesOf } from './standing.ts';
import { type AlertState, iso, type SourceState } from './state.ts';
import type { Survey } from './survey.ts';

function crossing(levels: Levels, measure: number, about: Omit<Crossing, 'level'>): Crossing[] {
  if (!(measure > levels.warning)) return [];
  return [{ ...about, level: measure > levels.critical ? 'critical' : 'warning' }];
}

export async function ingestRate(
  { db, feeds, points, now }: Survey,
  presence: Presence,
): Promise<Crossing[]> {
  const { percent: share, windows, silentIntervals } = feeds.thresholds.ingestRate;
  // Counted back from now, in spans long enough for a slow source to owe one reading.
  const slow = await db.rows<{ source: string }>(`
    select source from (
      select source, every, greatest(every, ${feeds.windowSeconds * 1000}) as span, floor((${now} - at_ms) / span) as age, count(*) as readings
      from ${points} join ${sourcesRelation(feeds)} using (source) group by all)
    group by source having max(age) >= ${windows} and not bool_or(age < ${windows} and readings * 100 >= ${share} * span / every)`);
  const lagging = new Set(slow.map(({ source }) => source));

  return feeds.sources.flatMap((source): Crossing[] => {
    const { id } = source;
    const last = heardAt(presence, id);
    const about = { metric: 'ingest-rate', subject: id };
    if (missedBeats(source, last, now) >= silentIntervals)
      return [
        {
          ...about,
          level: 'critical',
          text:
            last === undefined
              ? `${id} has never sent a reading.`
              : `${id} has sent nothing since ${iso(last)}.`,
        },
      ];
    // Readings that were quarantined were still sent.
    return lagging.has(id) && last === presence.lastAt.get(id)
      ? [
          {
            ...about,
            level: 'warning',
            text: `${id} sent under ${share}% of its readings in each of the last ${windows} windows.`,
          },
        ]
      : [];
  });
}

/** A step that missed its threshold quarantined nothing, and its rows count all the same. */
export function rejectRate({ thresholds }: FeedsPlan, loads: readonly Outcome[]): Crossing[] {
  return loads.flatMap((load) => {
    const { entity } = load;
    const { rowsRead: read, rowsFailed: failed } = rowsJudged(load);
    return crossing(thresholds.rejectPercent, (100 * failed) / read, {
      metric: 'reject-rate',
      subject: entity,
      text: `${entity} rejected ${percent(failed, read)}% of ${count(read, 'row')}.`,
    });
  });
}

export function staleTypes(feeds: FeedsPlan, sources: readonly SourceState[]): Crossing[] {
  const types = typesOf(feeds);
  const stale = types.filter((type) => membersOf(feeds, sources, type).some(isStale)).length;
  return crossing(feeds.thresholds.staleTypesPercent, (100 * stale) / types.length, {
    metric: 'stale-types',
    subject: 'feeds',
    text: `Types with a stale source: ${stale} of ${types.length}.`,
  });
}

export function suppression({ thresholds }: FeedsPlan, rules: readonly AlertState[]): Crossing[] {
  return rules.flatMap(({ rule, held }) => {
    const fired = held.filter((window) => window.fired).length;
    const suppressed = held.length - fired;
    return crossing(thresholds.suppressedRatio, suppressed / Math.max(1, fired), {
      metric: 'suppressed-alerts',
      subject: rule,
      text: `In the last hour, ${rule} fired ${count(fired, 'time')} and was suppressed ${count(suppressed, 'time')}.`,
    });
  });
}

export async function duplicates({ db, feeds, points }: Survey): Promise<Crossing[]> {
  const tallies = await db.rows<{ source: string; fresh: number; repeated: number }>(`
    select source, sum(fresh)::bigint as fresh, sum(duplicates)::bigint as repeated from ${points} group by source order by source`);
  return tallies.flatMap(({ source, fresh, repeated }) =>
    crossing(feeds.thresholds.duplicatePercent, (100 * repeated) / fresh, {
      metric: 'duplicates',
      subject: source,
      text: `${percent(repeated, fresh)}% of the new rows of ${source} were duplicates.`,
    }),
  );
}

export async function conflictGroups({ db, feeds, points }: Survey): Promise<Crossing[]> {
  const worst = await db.rows<{ type: string; start: number; conflicts: number }>(`
    select distinct on (type) type, ${windowOf(feeds)} as start, count(*) as conflicts
    from ${points} join ${sourcesRelation(feeds)} using (source) where variants > 1
    group by type, start having max(fresh) > 0 order by type, conflicts desc, start`);
  return worst.flatMap(({ type, start, conflicts }) =>
    crossing(feeds.thresholds.conflictGroups, conflicts, {
      metric: 'conflicts',
      subject: type,
      text: `${count(conflicts, 'timestamp')} of ${type} had several values in the window from ${iso(start)}.`,
    }),
  );
}
