// Follows a route in both directions: from changed rows to the values that they affect, and from
// values to the rows that are needed to compute them.

import type { Reference } from '../../../compiler/refresh/inline-query.ts';
import type { JoinRoute, Link, Route, TableRoute } from '../../../compiler/refresh/routes.ts';
import { followedBy } from '../../../compiler/refresh/routes.ts';
import type { Reading } from './reading.ts';
import { isEmpty, queriesOf, type Values, valuesOf } from './values.ts';

/** A relation that has each changed row of a table's mention, or undefined if it has none. */
export type ChangedRows = (route: TableRoute) => Promise<string | undefined>;

/** Afterwards the relation still gives every row that has one of the values, and may give others. */
export async function narrow(reading: Reading, route: Route, values: Values): Promise<void> {
  if (route.kind === 'table') return reading.narrow(route, values);
  if (route.kind === 'union')
    for (const branch of route.branches) await narrow(reading, branch, values);
  // A row that lost its partner to the narrowing would pass for one that has none.
  if (route.kind !== 'join' || (route.isNullable && values.hasNull)) return;

  const { near, value, link, isShared } = route;
  await narrow(reading, route.route, values);
  if (followedBy(link.onward).size === 0) return;
  const keys = isShared
    ? values
    : await reading.valuesIn(near, link.nearKey, { key: value, values });
  await narrow(reading, link.onward, joinable(keys, link));
}

/** Every value that a row which the changes add or remove can have. Undefined when there are none. */
export async function affectedValues(
  reading: Reading,
  route: Route,
  changedRows: ChangedRows,
): Promise<Values | undefined> {
  const queries = await affected(reading, route, changedRows);
  const values = queries.length > 0 ? await valuesOf(reading.scope.workspace, queries) : undefined;
  return values && !isEmpty(values) ? values : undefined;
}

async function affected(reading: Reading, route: Route, changed: ChangedRows): Promise<string[]> {
  if (route.kind === 'none') return [];
  if (route.kind === 'table') {
    const rows = await changed(route);
    return rows ? [`select ${await reading.render(route.value)} from ${rows}`] : [];
  }
  const queries: string[] = [];
  for (const step of route.kind === 'union' ? route.branches : [route.route])
    queries.push(...(await affected(reading, step, changed)));
  if (route.kind === 'union') return queries;

  queries.push(...(await affectedFromAfar(reading, route, changed)));
  return route.isNullable && queries.length > 0 ? [...queries, 'select null'] : queries;
}

/** The present rows of the near side are enough: one that has gone is itself a changed row. */
async function affectedFromAfar(
  reading: Reading,
  { near, value, link, isShared }: JoinRoute,
  changed: ChangedRows,
): Promise<string[]> {
  const changedKeys = await affectedValues(reading, link.onward, changed);
  if (!changedKeys) return [];
  const values = joinable(changedKeys, link);
  if (isShared) return queriesOf(values);

  const partners = reading.afresh();
  await narrow(partners, link.back, values);
  return queriesOf(await partners.valuesIn(near, value, { key: link.nearKey, values }));
}

export function joinable(keys: Values, { matchesNull }: Link): Values {
  return { ...keys, hasNull: keys.hasNull && matchesNull };
}

/** The tables of which every row of the relation has one row, if there are such. */
export function driversOf(route: Route): TableRoute[] | undefined {
  if (route.kind === 'table') return [route];
  if (route.kind === 'join') return route.isNullable ? undefined : driversOf(route.route);
  const ofBranches = route.kind === 'union' ? route.branches.map(driversOf) : [undefined];
  return ofBranches.includes(undefined) ? undefined : (ofBranches.flat() as TableRoute[]);
}

export function only(wanted: Reference, changed: ChangedRows): ChangedRows {
  return async (route) => (route.reference === wanted ? changed(route) : undefined);
}
