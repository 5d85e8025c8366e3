// Proves that a query makes each of its rows from one row of an input, and hands a column of that
// row on unchanged. Whatever it does not recognise is unproved.

import { hasGroupBy, nameOfTable } from './sql-facts.ts';
import { nodesOf, type SqlNode } from './sql-parser.ts';

/** A column as a select list names it, in lower case. */
interface Reference {
  readonly name: string;
  /** Empty if it was written without one. */
  readonly qualifier: string;
}

// In these, a left row gives the same result whichever other left rows there are.
const ROW_BY_ROW_JOINS: readonly unknown[] = ['INNER', 'LEFT', 'SEMI', 'ANTI'];
const ROW_BY_ROW_PAIRINGS: readonly unknown[] = ['REGULAR', 'CROSS', 'NATURAL'];

/** The column of `table`, in lower case, that a column of the query's result certainly is. */
export function originOf(tree: SqlNode, column: string, table: string): string | undefined {
  const nodes = nodesOf(tree);
  const ctes = nodes.flatMap((node) => node.cte_map?.map ?? []);

  const inQuery = (query: SqlNode | undefined, name: string): string | undefined => {
    if (!query || !worksRowByRow(query)) return undefined;
    const reference = referenceBehind(query.select_list ?? [], name);
    const from = reference && tableBehind(query.from_table, reference.qualifier);
    return from && inTable(from, reference.name);
  };

  const inTable = (from: SqlNode, name: string): string | undefined => {
    if (from.sample || from.column_name_alias?.length) return undefined;
    if (from.type === 'SUBQUERY') return inQuery(from.subquery?.node, name);
    const read = nameOfTable(from);
    // A second reference could bring other rows of the input into this one's result.
    if (!read || nodes.filter((node) => nameOfTable(node) === read).length > 1) return undefined;
    const [cte, namesake] = ctes.filter(({ key }) => key.toLowerCase() === read);
    if (!cte) return read === table ? name : undefined;
    return namesake || cte.value.aliases?.length ? undefined : inQuery(cte.value.query_node, name);
  };

  return inQuery(tree, column.toLowerCase());
}

/** An aggregate with no `group by` needs no test, since no plain column can stand beside it. */
function worksRowByRow(query: SqlNode): boolean {
  const { modifiers = [], select_list, qualify, having, sample } = query;
  const hasWindow = nodesOf(select_list).some((node) => node.class === 'WINDOW');
  // A plain distinct compares the key too, so it never chooses between two keys.
  const keepsEveryKey = modifiers.every(
    ({ type, distinct_on_targets }) =>
      type === 'ORDER_MODIFIER' || (type === 'DISTINCT_MODIFIER' && !distinct_on_targets?.length),
  );
  return (
    query.type === 'SELECT_NODE' &&
    keepsEveryKey &&
    !(hasGroupBy(query) || hasWindow || qualify || having || sample)
  );
}

/** Of several columns with one name, the first keeps it. So the first item that may give it decides. */
function referenceBehind(items: readonly SqlNode[], name: string): Reference | undefined {
  const item = items.find((candidate) => mayGive(candidate, name));
  if (item?.class === 'COLUMN_REF') {
    const path = (item.column_names ?? []).map((part) => part.toLowerCase());
    return { name: path.at(-1) ?? '', qualifier: path.slice(0, -1).join('.') };
  }
  if (!item || !isPlainStar(item)) return undefined;
  const altered = [
    ...(item.replace_list ?? []).map(({ key }) => key),
    ...(item.qualified_exclude_list ?? []).map(({ column }) => column),
  ];
  return includesName(altered, name)
    ? undefined
    : { name, qualifier: item.relation_name?.toLowerCase() ?? '' };
}

function mayGive(item: SqlNode, name: string): boolean {
  if (isPlainStar(item)) return !includesName(item.exclude_list ?? [], name);
  // These can become any number of columns, with names that only the data's types tell.
  const expands = nodesOf(item, (node) => node.class !== 'SUBQUERY').some(
    (node) => node.class === 'STAR' || /^(unnest|unlist)$/i.test(node.function_name ?? ''),
  );
  return expands || (item.alias || item.column_names?.at(-1))?.toLowerCase() === name;
}

function isPlainStar(item: SqlNode): boolean {
  return item.class === 'STAR' && !item.columns && !item.rename_list?.length;
}

function includesName(names: readonly string[], name: string): boolean {
  return names.some((other) => other.toLowerCase() === name);
}

/**
 * The table that a qualifier names, if the joins above it work row by row. With no qualifier it is
 * the leftmost: a column which that table has is its own, or else DuckDB refuses it as ambiguous.
 */
function tableBehind(from: SqlNode | undefined, qualifier: string): SqlNode | undefined {
  if (!from) return undefined;
  if (from.type !== 'JOIN') {
    const names = from.alias ? [from.alias] : [from.table_name ?? '', nameOfTable(from) ?? ''];
    return !qualifier || includesName(names, qualifier) ? from : undefined;
  }
  const worksByRow =
    ROW_BY_ROW_JOINS.includes(from.join_type) && ROW_BY_ROW_PAIRINGS.includes(from.ref_type);
  if (!worksByRow || from.sample) return undefined;
  const mayBeRight = qualifier !== '' && from.join_type === 'INNER';
  return (
    tableBehind(from.left, qualifier) ??
    (mayBeRight ? tableBehind(from.right, qualifier) : undefined)
  );
}
