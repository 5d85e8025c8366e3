// Reads one select: its items with the stars written out, its groups and its windows.

import { nodesOf, type SqlNode } from '../sql-parser.ts';
import type { Binder, Obstacle } from './binder.ts';
import { fieldsIn, isAggregate, resolve } from './names.ts';
import type { Relation, SelectRelation } from './relation.ts';
import { column, named, ownNodesOf, positionOf, sameName, select } from './syntax.ts';

type SelectParts = Pick<
  SelectRelation,
  'items' | 'aliases' | 'groups' | 'partitions' | 'isDistinct' | 'isLimited'
>;

const UNNAMED_COLUMNS: Obstacle = {
  reason: 'it picks its columns by a pattern, renames a star or spreads a struct',
  remedy: 'List those columns by name.',
};
const GROUPING_SETS: Obstacle = {
  reason: 'it has grouping sets, a rollup or a cube',
  remedy: 'Group by all the columns here, and roll up in an entity downstream.',
};

export async function readSelect(
  binder: Binder,
  query: SqlNode,
  from: Relation,
  width: number,
): Promise<SelectParts | Obstacle> {
  const { select_list = [], modifiers = [], group_sets = [] } = query;
  if (group_sets.length > 1) return GROUPING_SETS;
  const stars = ownNodesOf(select_list).filter((node) => node.class === 'STAR');
  if (stars.some((node) => node.columns || node.rename_list?.length || !select_list.includes(node)))
    return UNNAMED_COLUMNS;

  const items: SqlNode[] = [];
  const aliases = new Map<string, SqlNode>();
  for (const item of select_list) {
    for (const expression of item.class === 'STAR' ? await expand(binder, item, from) : [item]) {
      const resolved = named(resolve(expression, from.fields, aliases), '');
      items.push(resolved);
      if (expression.alias) aliases.set(expression.alias.toLowerCase(), resolved);
    }
  }
  if (items.length !== width) return UNNAMED_COLUMNS;

  const resolved = (expression: SqlNode): SqlNode => resolve(expression, from.fields, aliases);
  const keyOf = (key: SqlNode): SqlNode => items[positionOf(key) ?? -1] ?? resolved(key);
  // In `distinct on`, as in `order by`, an alias wins over a column.
  const distinctKeyOf = (key: SqlNode): SqlNode =>
    aliases.get(key.column_names?.join('.').toLowerCase() ?? '') ?? keyOf(key);

  const later = [query.having, query.qualify, ...modifiers].flatMap((clause) => clause ?? []);
  const nodes = ownNodesOf([...items, ...later.map(resolved)]);
  const distinct = modifiers.find(({ type }) => type === 'DISTINCT_MODIFIER');
  const distinctKeys = distinct?.distinct_on_targets ?? [];
  const groupsByAll = query.aggregate_handling === 'FORCE_AGGREGATES';
  const aggregates =
    groupsByAll ||
    group_sets.length > 0 ||
    query.having !== undefined ||
    nodes.some((node) => isAggregate(node));
  const groups = groupsByAll
    ? groupsOfAll(items, from)
    : (query.group_expressions ?? []).map(keyOf);
  return {
    items,
    aliases,
    groups: aggregates ? groups : undefined,
    partitions: [
      ...nodes.filter((node) => node.class === 'WINDOW').map(({ partitions = [] }) => partitions),
      ...(distinctKeys.length > 0 ? [distinctKeys.map(distinctKeyOf)] : []),
    ],
    isDistinct: distinct !== undefined,
    isLimited: modifiers.some(({ type }) => type?.startsWith('LIMIT')),
  };
}

async function expand(binder: Binder, star: SqlNode, from: Relation): Promise<SqlNode[]> {
  const columns = await binder.columnsOf(select([{ ...star, replace_list: [] }], from.node));
  return columns.map(({ name }) => {
    const replacement = star.replace_list?.find(({ key }) => sameName(key, name))?.value;
    if (replacement) return named(replacement, name);
    return star.relation_name ? column(star.relation_name, name) : column(name);
  });
}

/** An item that reads no row is no group, and so leaves a query its one row over empty input. */
function groupsOfAll(items: readonly SqlNode[], { fields }: Relation): SqlNode[] {
  const plain = items.filter((item) => !ownNodesOf(item).some(isAggregate));
  const mayReadRow = (item: SqlNode): boolean =>
    nodesOf(item).some((node) => node.class === 'COLUMN_REF');
  return plain.some((item) => fieldsIn(item, fields).some(Boolean)) ? plain.filter(mayReadRow) : [];
}
