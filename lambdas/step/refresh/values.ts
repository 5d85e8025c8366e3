// A set of values in a table, and the rows and files that hold them.

import type { Order } from '../../../compiler/refresh/order.ts';
import { identifier } from '../../../pipeline/sql.ts';
import type { Filter } from '../../sql/prune.ts';
import type { Workspace } from '../../sql/workspace.ts';

export interface Values {
  /** Its one column, `__value`, has each of them but null. */
  readonly table: string;
  readonly count: number;
  readonly hasNull: boolean;
  /** The least and the greatest, as the pruner takes them. Absent for other than whole numbers and times. */
  readonly range?: { readonly min: bigint | number; readonly max: bigint | number };
}

// The pruner compares each value with each file, so more than this are given to it as one range.
const MAX_LISTED_VALUES = 100_000;

/** The distinct values of some queries of one column. */
export async function valuesOf(workspace: Workspace, queries: readonly string[]): Promise<Values> {
  const all = await workspace.table(
    'values',
    `select distinct __value from (${queries.map((query) => `(${query})`).join(' union all ')}) as listed(__value)`,
  );
  const { count, hasNull, type, min, max } = await workspace.db.row<{
    count: number;
    hasNull: boolean;
    type: string;
    min: string | null;
    max: string | null;
  }>(`select count(__value) as count, count(*) > count(__value) as "hasNull",
      typeof(min(__value)) as type, min(__value)::varchar as min, max(__value)::varchar as max from ${all}`);
  const table = `(from ${all} where __value is not null)`;
  return { table, count, hasNull, range: min && max ? rangeBetween(min, max, type) : undefined };
}

function rangeBetween(min: string, max: string, type: string): Values['range'] {
  if (type.endsWith('INT') || type.endsWith('INTEGER'))
    return { min: BigInt(min), max: BigInt(max) };
  const isTime =
    type.startsWith('TIMESTAMP') && [min, max].every((end) => /^\d{4}-[^(]*$/.test(end));
  // Parsing cuts the microseconds off.
  const inMs = (time: string): number =>
    Date.parse(`${time.replace(' ', 'T').replace('+00', '')}Z`);
  return isTime ? { min: inMs(min), max: inMs(max) + 1 } : undefined;
}

export function isEmpty({ count, hasNull }: Values): boolean {
  return count === 0 && !hasNull;
}

export function queriesOf({ table, hasNull }: Values): string[] {
  return [`from ${table}`, ...(hasNull ? ['select null'] : [])];
}

/** A condition that is true where an expression has one of the values. */
export function isAmong(expression: string, { table, hasNull }: Values): string {
  const listed = `(${expression}) in ${table}`;
  return hasNull ? `((${expression}) is null or ${listed})` : listed;
}

/** For the pruner. `expression` is the SQL that has the values, unless the column itself has. */
export function filtersFor(values: Values, order: Order, expression?: string): Filter[] {
  const { table, count, hasNull, range } = values;
  const { column, withinADay, mayGiveNull } = order;
  if (hasNull && mayGiveNull) return [];
  const listed = {
    key: [column],
    in: `(select __value as ${identifier(column)} from ${table})`,
    through: expression === undefined ? undefined : { sql: expression, withinADay },
  };
  const all = [
    ...(range && expression === undefined ? [{ column, ...range }] : []),
    ...(count <= MAX_LISTED_VALUES ? [listed] : []),
    { column, isNull: false },
  ];
  return [
    { any: [...(count > 0 ? [{ all }] : []), ...(hasNull ? [{ column, isNull: true }] : [])] },
  ];
}
