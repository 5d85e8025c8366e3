// What a table's state says of its sensitive columns. It loads no DuckDB, so that a handler can ask.

import { isDeepStrictEqual } from 'node:util';
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { entityOf, type Plan, viewsReachedFrom } from '../../pipeline/plan.ts';
import { reach } from '../../pipeline/reach.ts';
import { hasSensitive, isSensitive, markedAs } from '../../pipeline/sensitive.ts';
import { readsOf } from '../../pipeline/traits.ts';
import type { Table } from './table.ts';
import type { Sensitivity, TableState } from './table-state.ts';

type Marked = Pick<TableState, 'sensitive'>;

const marksAnywhere = new WeakMap<Plan, boolean>();

export function hasMarks(plan: Plan): boolean {
  const found =
    marksAnywhere.get(plan) ??
    [...plan.entities, ...(plan.views ?? [])].some((one) => markedAs(true, one).length > 0);
  marksAnywhere.set(plan, found);
  return found;
}

/** What the plan says of an entity and all that it is built from. `marks` is absent if none is true. */
export function declaredBasis(
  plan: Plan,
  key: EntityKey,
): Pick<Sensitivity, 'marks' | 'definitions'> {
  const keys = reach([key], (one) => readsOf(entityOf(plan, one)));
  const entities = [...keys].map((one) => entityOf(plan, one));
  const views = viewsReachedFrom(
    plan,
    entities.flatMap((entity) => entity.views ?? []),
  );
  const marked = [...entities, ...views].filter((one) => one.columnSensitivity);
  const marks = marked.map((one) => [one.key, markedAs(true, one), markedAs(false, one)]);
  return {
    marks: marked.some((one) => markedAs(true, one).length > 0) ? fingerprint(marks) : undefined,
    definitions: fingerprint(entities.map(({ definitionHash }) => definitionHash)),
  };
}

/** A hash of the sensitive columns that an entity's `readsOf` have stored, if they have any. */
export function inputsBasis(inputs: readonly (Marked | undefined)[]): string | undefined {
  const stored = inputs.map((state) => state?.sensitive);
  if (!stored.some(hasSensitive)) return undefined;
  return fingerprint(stored.map((one) => [one?.columns ?? [], one?.allBut]));
}

/** Whether a table's state was worked out from today's marks and definitions. */
export function followsMarks(plan: Plan, key: EntityKey, { sensitive }: Marked): boolean {
  if (!sensitive) return !hasMarks(plan) || declaredBasis(plan, key).marks === undefined;
  const { marks, definitions } = declaredBasis(plan, key);
  return sensitive.marks === marks && sensitive.definitions === definitions;
}

export function isSameSensitivity(a: Sensitivity | undefined, b: Sensitivity | undefined): boolean {
  // A state file leaves out what is undefined.
  const asStored = (one: unknown): unknown => JSON.parse(JSON.stringify(one ?? null));
  return isDeepStrictEqual(asStored(a), asStored(b));
}

/** For a table that has been built from nothing, and so holds no row of an earlier definition. */
export function afterRebuild(sensitive: Sensitivity | undefined): Sensitivity | undefined {
  if (!sensitive?.kept) return sensitive;
  const { kept, ...rest } = sensitive;
  return unlessEmpty({ ...rest, columns: rest.columns.filter((name) => !kept.includes(name)) });
}

/** The rows that come back may be of another definition, under which other columns were sensitive. */
export function afterRestore(
  now: Sensitivity | undefined,
  earlier: Table,
): Sensitivity | undefined {
  const then = earlier.state.sensitive;
  const names = (earlier.content?.columns ?? [])
    .map(({ name }) => name.toLowerCase())
    .filter((name) => isSensitive(then, name) && !isSensitive(now, name));
  return names.length > 0 ? keeping(now ?? { columns: [] }, names) : now;
}

/** With these columns sensitive too, until the table is rebuilt. */
export function keeping(sensitive: Sensitivity, names: readonly string[]): Sensitivity {
  const { columns, kept = [] } = sensitive;
  const added = [...new Set(names)].filter((name) => !columns.includes(name));
  if (added.length === 0) return sensitive;
  return {
    ...sensitive,
    columns: [...columns, ...added].sort(),
    kept: [...kept, ...added].sort(),
  };
}

export function unlessEmpty(sensitive: Sensitivity): Sensitivity | undefined {
  return hasSensitive(sensitive) || sensitive.marks || sensitive.inputs ? sensitive : undefined;
}
