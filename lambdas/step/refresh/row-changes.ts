// Works out how the rows under an aggregate have changed. With several changed tables that is a sum of
// one term for each: its change, joined to the new rows of those before it and the old rows of the rest.

import type { Reference } from '../../../compiler/refresh/inline-query.ts';
import { inputsOf, type JoinRelation, type Relation } from '../../../compiler/refresh/relation.ts';
import { followedBy, type Router } from '../../../compiler/refresh/routes.ts';
import type { Totals } from '../../../compiler/refresh/totals.ts';
import { netRows } from '../../sql/change-set.ts';
import { affectedValues, joinable, narrow, only } from './follow-routes.ts';
import type { InputChanges } from './input-changes.ts';
import { noFilesOf, Reading, type RefreshScope, type Rows } from './reading.ts';

export interface ChangeContext {
  readonly scope: RefreshScope;
  readonly router: Router;
  readonly changes: InputChanges;
}

/** A table of the aggregate's keys and arguments with a `__weight`, or undefined if nothing changed. */
export async function changedRowsOf(
  context: ChangeContext,
  totals: Totals,
): Promise<string | undefined> {
  const { scope, changes } = context;
  const changed: Reference[] = [];
  for (const reference of totals.followed)
    if (await changes.hasChanged(reference)) changed.push(reference);
  if (changed.length === 0) return undefined;

  const terms: string[] = [];
  for (const [index, reference] of changed.entries()) {
    const older = changed.slice(index + 1).map((one) => [one, changes.before(one)] as const);
    for (const weight of [1, -1] as const) {
      const rows = await termOf(context, totals, reference, weight, new Map(older));
      terms.push(`select ${weight} as __weight, * from ${rows}`);
    }
  }
  const columns = [...totals.keys, ...totals.arguments].map(({ name, type }) => ({
    name,
    type: type.toLowerCase(),
  }));
  return scope.workspace.table('row_changes', netRows(`(${terms.join(' union all ')})`, columns));
}

/** The rows with one table after its change, or before it. What the two have in common cancels. */
async function termOf(
  context: ChangeContext,
  { relation, rows, references }: Totals,
  reference: Reference,
  weight: 1 | -1,
  given: Map<Reference, Rows>,
): Promise<string> {
  const { scope, router, changes } = context;
  const path = pathTo(reference, relation.from);
  const holds = ({ references }: Relation): boolean => references.includes(reference);
  // On an outer join's nullable side, what a row adds depends on the table's other rows.
  const outer = path.find((one) => one.kind === 'join' && one.isOuter && holds(one.right));
  const above = outer ? path.slice(0, path.indexOf(outer)) : path;

  if (!outer) given.set(reference, await changes.rowsOf(reference, weight));
  else if (weight < 0) given.set(reference, changes.before(reference));
  const otherBranches = above.flatMap((one) => (one.kind === 'union' ? inputsOf(one) : []));
  for (const other of otherBranches.filter((one) => !holds(one)).flatMap((one) => one.references))
    given.set(other, noFilesOf(scope, other));

  const reading = new Reading(scope, given);
  if (outer?.kind === 'join') await narrowToChangedKeys(context, reading, outer, reference);
  for (const join of above.toReversed()) {
    if (join.kind !== 'join') continue;
    const near = holds(join.left) ? join.left : join.right;
    const link = router.link(join, near);
    if (!link || followedBy(link.onward).size === 0) continue;
    await narrow(reading, link.onward, joinable(await reading.valuesIn(near, link.nearKey), link));
  }

  const sql = await scope.binder.render(rows);
  await reading.define(references, sql);
  return scope.workspace.table('term', sql);
}

/** Rows with any other key are the same before and after, so both sides can do without them. */
async function narrowToChangedKeys(
  { router, changes }: ChangeContext,
  reading: Reading,
  join: JoinRelation,
  reference: Reference,
): Promise<void> {
  const link = router.link(join, join.left);
  if (!link || !followedBy(link.onward).has(reference)) return;
  const changed = await affectedValues(reading, link.onward, only(reference, changes.changedRows));
  const keys = joinable(changed ?? NO_VALUES, link);
  await narrow(reading, link.back, keys);
  await narrow(reading, link.onward, keys);
}

const NO_VALUES = { table: '(select null as __value limit 0)', count: 0, hasNull: false };

/** From the top down. */
function pathTo(reference: Reference, relation: Relation): Relation[] {
  const next = inputsOf(relation).find(({ references }) => references.includes(reference));
  return [relation, ...(next ? pathTo(reference, next) : [])];
}
