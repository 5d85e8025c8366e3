// What the compiler learns from a parsed query.
import { CARRIED_LINEAGE, LINEAGE_COLUMNS } from '../pipeline/names.ts';
import type { EntityPlan } from '../pipeline/plan.ts';
import { SQL_TOKEN } from '../pipeline/sql.ts';
import { nodesOf, type SqlNode } from './sql-parser.ts';

export interface TableReference {
  /** In lower case, with its schema if it was written with one. */
  readonly name: string;
  readonly offset?: number;
}

const DATE_FUNCTIONS = ['current_date', 'today'];
const TIME_FUNCTIONS =
  /^(now|ago|(get_)?current_time(stamp)?|transaction_timestamp|(current_)?localtime(stamp)?)$/;
const VOLATILE_FUNCTIONS =
  /^(random|uuid(v4|v7)?|gen_random_uuid|nextval|currval|setseed|error|stats)$/;
const FILE_FUNCTIONS = /^(read_\w+|\w+_scan|glob|query|query_table)$/;

export function nameOfTable(node: SqlNode): string | undefined {
  if (node.type !== 'BASE_TABLE') return undefined;
  return [node.catalog_name, node.schema_name, node.table_name]
    .filter(Boolean)
    .join('.')
    .toLowerCase();
}

/** The tables that a query reads, less its own CTEs. DuckDB's getTableNames can miss some. */
export function tablesOf(tree: SqlNode): TableReference[] {
  const nodes = nodesOf(tree);
  const ctes = new Set(
    nodes.flatMap((node) => node.cte_map?.map ?? []).map(({ key }) => key.toLowerCase()),
  );
  return nodes.flatMap((node) => {
    const name = nameOfTable(node);
    return name === undefined || ctes.has(name) ? [] : [{ name, offset: node.query_location }];
  });
}

/** Each `$name` in a query, and where. */
export function parametersOf(tree: SqlNode): { name: string; offset?: number }[] {
  return nodesOf(tree)
    .filter((node) => node.class === 'PARAMETER')
    .map(({ identifier = '', query_location }) => ({ name: identifier, offset: query_location }));
}

/** A table function that would read something which the graph cannot see. */
export function hiddenReadOf(tree: SqlNode): string | undefined {
  const names = nodesOf(tree).map(
    (node) => (node.type === 'TABLE_FUNCTION' && node.function?.function_name) || '',
  );
  return names.find((name) => FILE_FUNCTIONS.test(name.toLowerCase()));
}

export function clockOf(trees: readonly SqlNode[]): EntityPlan['clock'] {
  const nodes = nodesOf(trees);
  const keywords = nodes
    .flatMap((node) => node.column_names ?? [])
    .filter((name) => /^(current_|local)/i.test(name));
  const names = [...keywords, ...nodes.map((node) => node.function_name ?? '')].map((name) =>
    name.toLowerCase(),
  );
  if (names.some((name) => TIME_FUNCTIONS.test(name))) return 'time';
  const ageToday = nodes.some(
    (node) => node.function_name === 'age' && (node.arguments ?? node.children)?.length === 1,
  );
  return ageToday || names.some((name) => DATE_FUNCTIONS.includes(name)) ? 'date' : undefined;
}

export function canBeGuarded(tree: SqlNode): boolean {
  return !nodesOf(tree).some(
    (node) =>
      node.class === 'SUBQUERY' ||
      node.class === 'WINDOW' ||
      VOLATILE_FUNCTIONS.test(node.function_name ?? ''),
  );
}

/**
 * The lineage columns that a query sees. `select *` carries a row's file along, but where whole
 * rows are compared, a hidden difference of file or run would keep equal rows apart.
 */
export function lineageOf(tree: SqlNode, sql: string): string[] {
  const [named, carries] = [namedLineage(sql), !comparesRows(tree)];
  return LINEAGE_COLUMNS.filter(
    (column) => named.includes(column) || (CARRIED_LINEAGE.includes(column) && carries),
  );
}

export function namedLineage(sql: string): string[] {
  return LINEAGE_COLUMNS.filter((column) => new RegExp(`\\b${column}\\b`, 'i').test(sql));
}

export function comparesRows(tree: SqlNode): boolean {
  return nodesOf(tree).some(
    (node) =>
      node.type === 'DISTINCT_MODIFIER' ||
      node.type === 'SET_OPERATION_NODE' ||
      node.type === 'PIVOT' ||
      node.ref_type === 'NATURAL' ||
      node.aggregate_handling === 'FORCE_AGGREGATES',
  );
}

/** The query without its comments and layout, so that tidying it does not count as a change. */
export function essenceOf(sql: string): string {
  const tokens = sql.match(SQL_TOKEN) ?? [];
  return tokens.filter((token) => !/^(--|\/\*|;)/.test(token)).join(' ');
}

export function filtersByClock(tree: SqlNode): boolean {
  const filters = nodesOf(tree).flatMap((node) => [
    node.where_clause,
    node.having,
    node.qualify,
    node.condition,
  ]);
  return clockOf(filters.filter((filter) => filter !== undefined)) !== undefined;
}

/** Whether a column is certainly the one of that name in the input, and nothing computed or joined. */
export function passesThrough(tree: SqlNode, column: string): boolean {
  const named = (name: string | undefined): boolean => name?.toLowerCase() === column.toLowerCase();
  const joined = tablesOf(tree).length > 1;
  return !nodesOf(tree).some((node) => {
    const isIt = node.class === 'COLUMN_REF' && named(node.column_names?.at(-1));
    const redefined =
      (named(node.alias) && !isIt) || node.replace_list?.some(({ key }) => named(key));
    return (
      redefined ||
      (isIt && joined && node.column_names?.length !== 1) ||
      node.rename_list?.length ||
      node.column_name_alias?.length
    );
  });
}

/** Whether a select has a `group by`, of any form. */
export function hasGroupBy({ group_expressions, aggregate_handling }: SqlNode): boolean {
  return Boolean(group_expressions?.length) || aggregate_handling === 'FORCE_AGGREGATES';
}
