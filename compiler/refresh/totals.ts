// Splits an aggregate into the rows that it adds up, and what it makes of each group's totals.

import type { SqlNode } from '../sql-parser.ts';
import { type Binder, type BoundColumn, isExact, type Obstacle, WHOLE_NUMBER } from './binder.ts';
import { type Reference, referencesIn } from './inline-query.ts';
import { fieldsIn, indexOfField, isAggregate, resolve } from './names.ts';
import { comparesRows, inputsOf, type Relation, type SelectRelation } from './relation.ts';
import {
  argumentsOf,
  column,
  identityOf,
  isQuery,
  named,
  ownNodesOf,
  positionOf,
  queriesIn,
  rewrite,
  select,
  table,
} from './syntax.ts';

export interface Key extends BoundColumn {
  readonly value: SqlNode;
}

/** One number that is kept for each group. */
export interface Measure extends BoundColumn {
  readonly operation: 'count' | 'sum' | 'min' | 'max';
  /** The column of `rows` that it is taken of. */
  readonly argument: string;
  /** Whether taking a value away again gives exactly the total without it. */
  readonly isReversible: boolean;
}

export interface Totals {
  /** What the rewritten query calls the table of totals. */
  readonly name: string;
  readonly relation: SelectRelation;
  /** The keys and the arguments of each row that counts. */
  readonly rows: SqlNode;
  /** All the tables that `rows` reads. */
  readonly references: readonly Reference[];
  readonly keys: readonly Key[];
  readonly arguments: readonly BoundColumn[];
  readonly measures: readonly Measure[];
  /** Stands in for the relation's query, and reads only the totals. */
  readonly above: SqlNode;
  /** The tables whose changes can be added to the totals. */
  readonly followed: readonly Reference[];
}

/** Each group's count of rows. */
export const GROUP_SIZE = '__rows';

const OPERATIONS = [
  'count_star',
  'count',
  'count_if',
  'countif',
  'sum',
  'avg',
  'mean',
  'min',
  'max',
];
const FLOAT = /^(FLOAT|DOUBLE)$/;
const DECIMAL = /^DECIMAL\(\d+,(\d+)\)$/;
const NOT_SEPARABLE: Obstacle = {
  reason: 'a subquery or a lambda stands above its aggregate',
  remedy: 'Aggregate in a CTE, and use those on its result.',
};

/** The tables that a relation reads through nothing but filters, projections, unions and joins. */
export function addedUpBy(relation: Relation): Reference[] {
  if (relation.kind === 'table') return [relation.reference];
  return comparesRows(relation) ? [] : inputsOf(relation).flatMap(addedUpBy);
}

export async function planTotals(
  binder: Binder,
  relation: SelectRelation,
  name: string,
): Promise<Totals | Obstacle> {
  const { query, from, items, aliases, groups = [] } = relation;
  const resolved = (expression: SqlNode): SqlNode => resolve(expression, from.fields, aliases);
  const { having, qualify, modifiers = [] } = query;
  const clauses = [...items, ...[having, qualify, ...modifiers].flatMap((one) => one ?? [])];
  const calls = uniqueOf(ownNodesOf(clauses.map(resolved)).filter((node) => isAggregate(node)));
  const unkept = calls.find(
    ({ function_name = '', distinct, arguments: given = [] }) =>
      !OPERATIONS.includes(function_name) || distinct || given.length > 1,
  );
  if (unkept) return unkeptAggregate(unkept);

  const values = uniqueOf(groups);
  const taken = await Promise.all(calls.map((call) => argumentOf(binder, call)));
  const argumentValues = uniqueOf(taken.flatMap((value) => value ?? []));
  const filter = query.where_clause ? [resolved(query.where_clause)] : [];
  const rowItems = [
    ...values.map((value, index) => named(value, `__key_${index}`)),
    ...argumentValues.map((value, index) => named(value, `__argument_${index}`)),
  ];
  // A select needs an item, and a bare count(*) gives it none.
  const one = named(await parseExpression(binder, '1'), '__one');
  const rows = select([...rowItems, one], from.node, filter);
  const columns = await binder.columnsOf(rows);
  const keys = values.map((value, index) => ({ ...(columns[index] as BoundColumn), value }));
  const inexact = keys.find(({ type }) => !isExact(type));
  if (inexact) return inexactKey(inexact);

  const argumentColumns = columns.slice(keys.length, -1);
  const results = await binder.columnsOf(select([...calls, one], from.node));
  const measures = new Map<string, Measure>();
  const replacements = new Map(keys.map(({ name, value }) => [identityOf(value), column(name)]));
  for (const [index, call] of calls.entries()) {
    const identity = identityOf(taken[index] ?? {});
    const argument = argumentColumns[argumentValues.map(identityOf).indexOf(identity)];
    const sql = argument ? resultOf(call, argument, measures) : GROUP_SIZE;
    if (!sql) return unkeptAggregate(call, argument);
    const typed = await parseExpression(binder, `cast(${sql} as ${results[index]?.type})`);
    replacements.set(identityOf(call), typed);
  }

  const above = aboveTotals(relation, await binder.columnsOf(query), replacements, name);
  if (!above) return NOT_SEPARABLE;
  const parts = { rows, keys, arguments: argumentColumns, measures: [...measures.values()] };
  const references = referencesIn(rows, relation.references);
  return { name, relation, ...parts, references, above, followed: addedUpBy(from) };
}

function uniqueOf(expressions: readonly SqlNode[]): SqlNode[] {
  return [...new Map(expressions.map((one) => [identityOf(one), one])).values()];
}

async function parseExpression(binder: Binder, sql: string): Promise<SqlNode> {
  return (await binder.parse(`select ${sql}`)).select_list?.[0] as SqlNode;
}

/** What a call takes of each row, and null where its filter leaves the row out. Undefined for `count(*)`. */
async function argumentOf(binder: Binder, call: SqlNode): Promise<SqlNode | undefined> {
  const [argument] = argumentsOf(call);
  const { filter } = call;
  const isCounted = argument !== undefined && call.function_name === 'count';
  if (!filter && !isCounted) return argument;
  // A count keeps no value, so its argument may be of any type.
  const value = isCounted ? 'case when value is not null then 1 end' : argument ? 'value' : '1';
  // DuckDB computes an argument even for the rows that the filter leaves out, and may fail there.
  const template = await parseExpression(
    binder,
    filter ? `[${value}][case when kept then 1 end]` : value,
  );
  return rewrite(template, ({ column_names: [name] = [] }) =>
    name === 'kept' ? filter : name === 'value' ? argument : undefined,
  );
}

/** SQL for a call's result from the measures, which it adds to. Undefined if the type has no totals. */
function resultOf(
  { function_name: operation }: SqlNode,
  { name: argument, type }: BoundColumn,
  measures: Map<string, Measure>,
): string | undefined {
  const kept = (operation: Measure['operation'], type: string, isReversible: boolean): string => {
    const name = `${argument}_${operation}`;
    measures.set(name, { name, type, operation, argument, isReversible });
    return name;
  };
  const isFloat = FLOAT.test(type);
  if (operation === 'min' || operation === 'max')
    return isExact(type) || isFloat ? kept(operation, type, false) : undefined;
  const count = kept('count', 'BIGINT', true);
  if (operation === 'count' || operation === 'count_star') return count;
  if (operation?.startsWith('count') && type !== 'BOOLEAN') return undefined;

  const scale = WHOLE_NUMBER.test(type) || type === 'BOOLEAN' ? '0' : DECIMAL.exec(type)?.[1];
  if (scale === undefined && !isFloat) return undefined;
  // A double cannot be subtracted again: adding 1e20 and taking it away wipes out the other terms.
  const sum = kept('sum', isFloat ? 'DOUBLE' : `DECIMAL(38,${scale})`, !isFloat);
  const average = `${sum}::double / ${count}`;
  return `case when ${count} > 0 then ${operation === 'avg' || operation === 'mean' ? average : sum} end`;
}

/** The query with its keys and aggregates read from the totals. Undefined where that cannot be proved the same. */
function aboveTotals(
  { query, from, items, aliases, subqueries }: SelectRelation,
  names: readonly BoundColumn[],
  replacements: ReadonlyMap<string, SqlNode>,
  totals: string,
): SqlNode | undefined {
  const replaced = (expression: SqlNode, seesAliases: boolean): SqlNode =>
    rewrite(expression, (node) => {
      // A constant may be a key, but some functions take only constants.
      if (node.class === 'CONSTANT' && node !== expression) return node;
      const replacement = replacements.get(identityOf(node));
      if (replacement) return replacement;
      if (isQuery(node) || node.class === 'LAMBDA') return node;
      // A column that is not grouped by gives way to an alias of its name.
      const field = seesAliases ? from.fields[indexOfField(from.fields, node)] : undefined;
      const item = field && aliases.get(field.name.toLowerCase());
      return item && replaced(item, false);
    });
  const clause = (expression: SqlNode): SqlNode =>
    replaced(resolve(expression, from.fields, aliases), true);
  // In `order by` and `distinct on`, a bare name is first an output's, and those stay as they were.
  const key = (expression: SqlNode): SqlNode => {
    const name = expression.column_names?.join('.').toLowerCase();
    const isOutput = names.some((output) => output.name.toLowerCase() === name);
    const stays = isOutput || positionOf(expression) !== undefined || expression.class === 'STAR';
    return stays ? expression : clause(expression);
  };

  const outputs = items.map((item, index) =>
    named(replaced(item, false), names[index]?.name ?? ''),
  );
  const above = {
    ...select(outputs, table(totals), query.having ? [clause(query.having)] : []),
    qualify: query.qualify && clause(query.qualify),
    modifiers: query.modifiers?.map((modifier) => ({
      ...modifier,
      distinct_on_targets: modifier.distinct_on_targets?.map(key),
      orders: modifier.orders?.map((order) => ({ ...order, expression: key(order.expression) })),
    })),
  };
  const parts = Object.values(above);
  const standsAlone = (inner: SqlNode): boolean =>
    subqueries.some(({ node }) => node.subquery?.node === inner);
  const isSeparable =
    queriesIn(parts).every(standsAlone) &&
    ownNodesOf(parts).every(
      (node) =>
        node.class !== 'LAMBDA' &&
        (node.class !== 'COLUMN_REF' || fieldsIn(node, from.fields)[0] === undefined),
    );
  return isSeparable ? above : undefined;
}

function unkeptAggregate({ function_name, distinct }: SqlNode, argument?: BoundColumn): Obstacle {
  const call = `${function_name}(${distinct ? 'distinct' : (argument?.type.toLowerCase() ?? '')})`;
  return {
    reason: `${call} cannot be kept as a running total, and no column of the result slices its groups`,
    remedy: 'Group by a date or a key as well, and select it.',
  };
}

function inexactKey({ type }: Key): Obstacle {
  return {
    reason: `it groups by a value of type ${type.toLowerCase()}`,
    remedy: 'Cast that to a decimal, a date or text.',
  };
}
