// Reads and builds nodes of DuckDB's syntax tree.
import { nodesOf, type SqlNode } from '../sql-parser.ts';

/** A copy of a tree. Where `replace` gives a node, that stands in and is not entered. */
export function rewrite<Tree>(tree: Tree, replace: (node: SqlNode) => SqlNode | undefined): Tree {
  if (typeof tree !== 'object' || tree === null) return tree;
  if (Array.isArray(tree)) return tree.map((item) => rewrite(item, replace)) as Tree;
  return (replace(tree) as Tree | undefined) ?? rewriteChildren(tree, replace);
}

export function rewriteChildren<Tree extends object>(
  tree: Tree,
  replace: (node: SqlNode) => SqlNode | undefined,
): Tree {
  const fields = Object.entries(tree).map(([name, value]) => [name, rewrite(value, replace)]);
  return Object.fromEntries(fields) as Tree;
}

export function isQuery({ type = '' }: SqlNode): boolean {
  return type.endsWith('_NODE');
}

/** The nodes of an expression or a clause, less those of the queries inside it. */
export function ownNodesOf(tree: unknown): SqlNode[] {
  return nodesOf(tree, (node) => !isQuery(node));
}

/** The outermost queries inside an expression or a clause. */
export function queriesIn(tree: unknown): SqlNode[] {
  const found: SqlNode[] = [];
  nodesOf(tree, (node) => {
    if (isQuery(node)) found.push(node);
    return !isQuery(node);
  });
  return found;
}

export function columnsIn(expression: SqlNode): SqlNode[] {
  return ownNodesOf(expression).filter((node) => node.class === 'COLUMN_REF');
}

export function argumentsOf(call: SqlNode): SqlNode[] {
  return (call.arguments ?? []).map(({ expression }) => expression);
}

export function conjunctsOf(condition: SqlNode | undefined): SqlNode[] {
  if (condition?.type === 'CONJUNCTION_AND') return (condition.children ?? []).flatMap(conjunctsOf);
  return condition ? [condition] : [];
}

/** The index into the select list that a number in `group by` or `order by` stands for. */
export function positionOf({ literal }: SqlNode): number | undefined {
  return literal?.kind === 'INTEGER' ? Number(literal.text) - 1 : undefined;
}

/** Equal for two expressions that differ only in what they are called. */
export function identityOf(expression: SqlNode): string {
  return JSON.stringify(expression, (name, value: unknown) =>
    name === 'alias' ? undefined : value,
  );
}

export function isAmong(expression: SqlNode, others: readonly SqlNode[]): boolean {
  return others.map(identityOf).includes(identityOf(expression));
}

export function sameName(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.toLowerCase() === b?.toLowerCase();
}

export function column(...column_names: string[]): SqlNode {
  return { class: 'COLUMN_REF', type: 'COLUMN_REF', alias: '', column_names };
}

export function structField(struct: SqlNode, text: string): SqlNode {
  const name = { class: 'CONSTANT', type: 'VALUE_CONSTANT', literal: { kind: 'STRING', text } };
  return { class: 'OPERATOR', type: 'STRUCT_EXTRACT', alias: '', children: [struct, name] };
}

export function comparison(type: string, left: SqlNode, right: SqlNode): SqlNode {
  return { class: 'COMPARISON', type, alias: '', left, right };
}

export function table(name: string, alias: string = ''): SqlNode {
  return { type: 'BASE_TABLE', alias, table_name: name, qualified_name: { path: [name] } };
}

export function subquery(node: SqlNode, alias: string): SqlNode {
  return { type: 'SUBQUERY', alias, subquery: { node } };
}

export function crossJoin(left: SqlNode, right: SqlNode): SqlNode {
  return { type: 'JOIN', join_type: 'INNER', ref_type: 'CROSS', left, right };
}

export function star(relation_name: string = ''): SqlNode {
  return { class: 'STAR', type: 'STAR', relation_name };
}

export function select(
  items: readonly SqlNode[],
  from: SqlNode = { type: 'EMPTY' },
  conditions: readonly SqlNode[] = [],
): SqlNode {
  const all = { class: 'CONJUNCTION', type: 'CONJUNCTION_AND', children: conditions };
  return {
    type: 'SELECT_NODE',
    cte_map: { map: [] },
    select_list: items,
    from_table: from,
    where_clause: conditions.length > 1 ? all : conditions[0],
    aggregate_handling: 'STANDARD_HANDLING',
  };
}

export function named(expression: SqlNode, alias: string): SqlNode {
  return { ...expression, alias };
}
