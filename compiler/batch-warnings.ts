// The incremental entities whose table can come to differ from a build from scratch. Both `check`
// and each load warn of them.

import { type EntityKey, tableName } from '../pipeline/names.ts';
import type { EntityPlan } from '../pipeline/plan.ts';
import { isKeyed, writeTraits } from '../pipeline/traits.ts';
import { isAggregate } from './refresh/names.ts';
import { filtersByClock, hasGroupBy, nameOfTable, tablesOf } from './sql-facts.ts';
import { nodesOf, type SqlNode } from './sql-parser.ts';

type Entity = Pick<EntityPlan, 'key' | 'write'>;

export interface IncrementalQuery {
  readonly tree: SqlNode;
  readonly followedKey?: readonly string[];
}

/** `query` is absent for a transform, and for Spark SQL that DuckDB cannot parse. */
export function batchWarnings(entity: Entity, input: Entity, query?: IncrementalQuery): string[] {
  const warnings = [
    ...(query ? batchShapes(entity, input.key, query.tree) : []),
    ...appendedUpdates(entity, input),
    ...(query && !query.followedKey ? staleFilters(entity, input, query.tree) : []),
  ];
  return [...new Set(warnings)];
}

/** The remedy. An scd2 keeps its mode, since only that gives it a history. */
export function removeIncremental(write: Entity['write']): string {
  return writeTraits(write).keepsVersions
    ? 'Remove `incremental:`, so that it reads all of its input.'
    : 'Remove `incremental:` and make it an overwrite, which is always the result over all of its input.';
}

/** Shapes of SQL whose result over each batch differs from their result over the whole table. */
function batchShapes({ write }: Entity, input: EntityKey, tree: SqlNode): string[] {
  const table = tableName(input);
  const nodes = nodesOf(tree);
  const batchNames = new Set([table]);
  const seesBatch = (node: unknown): boolean =>
    nodesOf(node).some((inner) => batchNames.has(nameOfTable(inner) ?? ''));
  for (const { key, value } of nodes.flatMap((node) => node.cte_map?.map ?? [])) {
    if (seesBatch(value)) batchNames.add(key.toLowerCase());
  }
  const alone = (what: string): string =>
    `it is incremental, so its ${what} sees each batch of ${table} alone. ${removeIncremental(write)}`;

  const warnings: string[] = [];
  for (const node of nodes) {
    if (node.type === 'SELECT_NODE' && seesBatch(node.from_table)) {
      // A merge keeps one row per key across batches, which is all that a qualify or distinct does.
      const clauses = [
        node.select_list,
        isKeyed(write) && write.orderBy.length > 0 ? undefined : node.qualify,
      ];
      const own = nodesOf(clauses, (inner) => inner.class !== 'SUBQUERY');
      if (hasGroupBy(node) || own.some(isAggregate)) warnings.push(alone('aggregate'));
      if (own.some((e) => e.class === 'WINDOW')) warnings.push(alone('window function'));
    }
    for (const { type } of node.modifiers?.length && seesBatch(node) ? node.modifiers : []) {
      if (type?.startsWith('LIMIT')) warnings.push(alone('limit'));
      if (type === 'DISTINCT_MODIFIER' && !isKeyed(write)) warnings.push(alone('distinct'));
    }
    if (node.class === 'SUBQUERY' && seesBatch(node)) warnings.push(alone('subquery'));
    if (node.type === 'SET_OPERATION_NODE' && seesBatch(node) && !isKeyed(write)) {
      if (!node.setop_all || !node.children?.every(seesBatch))
        warnings.push(alone(node.setop_type?.toLowerCase() ?? 'union'));
    }
    if (node.type === 'JOIN') {
      const [left, right] = [seesBatch(node.left), seesBatch(node.right)];
      const keepsOthers =
        (right && /LEFT|FULL|OUTER|ANTI|SEMI/.test(node.join_type ?? '')) ||
        (left && /RIGHT|FULL|OUTER/.test(node.join_type ?? ''));
      if ((left && right) || keepsOthers)
        warnings.push(alone(left && right ? 'self-join' : 'outer join'));
      else if (
        left !== right &&
        node.join_type === 'INNER' &&
        tablesOf((left ? node.right : node.left) ?? {}).length > 0
      ) {
        warnings.push(
          `it is incremental, so a row of ${table} whose partner in the inner join comes later is lost. ${removeIncremental(write)} Or hold such rows with a rule like id in (select id from …), and replay them.`,
        );
      }
    }
  }
  return warnings;
}

function appendedUpdates({ write }: Entity, input: Entity): string[] {
  return isKeyed(input.write) && writeTraits(write).keepsRepeats
    ? [
        `${tableName(input.key)} updates its rows, and this entity appends each update. ${removeIncremental(write)} Or make it a merge.`,
      ]
    : [];
}

function staleFilters(entity: Entity, { key, write }: Entity, tree: SqlNode): string[] {
  if (!isKeyed(write) || filtersByClock(tree)) return [];
  const keyColumns = write.key.map((name) => name.toLowerCase());
  const filtered = nodesOf(nodesOf(tree).map((node) => node.where_clause)).flatMap(
    (node) => node.column_names?.at(-1) ?? [],
  );
  return filtered.some((name) => !keyColumns.includes(name.toLowerCase()))
    ? [
        `${tableName(key)} updates its rows, and one that stops matching the where stays here. ${removeIncremental(entity.write)} Or use deleteWhen in place of the where.`,
      ]
    : [];
}
