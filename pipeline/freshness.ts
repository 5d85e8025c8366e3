import type { TableFreshness } from './health.ts';
import { tableName } from './names.ts';
import type { EntityPlan } from './plan.ts';
import { count } from './text.ts';

/** How a table stands at a time, given the time of its latest data. Both are in milliseconds. */
export function freshnessAt(
  { key, freshness }: EntityPlan,
  latest: number | undefined,
  now: number,
): TableFreshness {
  const { warnAfterMinutes = Infinity, errorAfterMinutes } = freshness ?? {};
  if (latest === undefined) return { entity: key, status: errorAfterMinutes ? 'error' : 'warning' };
  const age = Math.max(0, now - latest) / 60_000;
  const beforeError = age > warnAfterMinutes ? 'warning' : 'fresh';
  return {
    entity: key,
    status: age > (errorAfterMinutes ?? Infinity) ? 'error' : beforeError,
    latestAt: new Date(latest).toISOString(),
    ageMinutes: Math.round(age * 10) / 10,
  };
}

export function describeAge({ entity, latestAt, ageMinutes = 0 }: TableFreshness): string {
  return `${tableName(entity)} has ${latestAt ? `no data after ${latestAt}, ${count(ageMinutes, 'minute')} earlier` : 'no data'}`;
}
