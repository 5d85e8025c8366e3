// Rewrites a query so that each mention of a table has a name of its own, and can be given other rows.

import { type EntityKey, keyOfTable } from '../../pipeline/names.ts';
import { nameOfTable } from '../sql-facts.ts';
import { nodesOf, type SqlNode } from '../sql-parser.ts';
import type { Obstacle } from './binder.ts';
import { isQuery, rewrite, rewriteChildren, sameName, subquery, table } from './syntax.ts';

/** One mention of a table. */
export interface Reference {
  /** What the rewritten query calls it. */
  readonly name: string;
  readonly table: EntityKey;
}

export interface InlinedQuery {
  readonly tree: SqlNode;
  readonly references: readonly Reference[];
}

interface Cte {
  readonly definition: SqlNode;
  /** The CTEs that its own query can see. */
  readonly visible: ReadonlyMap<string, Cte>;
}

// A CTE that is used twice is written out twice, so a chain of them can double at each link.
const MAX_REFERENCES = 100;
const MAX_CTE_USES = 1000;
const TOO_LARGE: Obstacle = {
  reason: `with its CTEs written out, it mentions tables more than ${MAX_REFERENCES} times`,
  remedy: 'Split it into several entities.',
};

export function inlineQuery(query: SqlNode, reads: readonly EntityKey[]): InlinedQuery | Obstacle {
  const references: Reference[] = [];
  let cteUses = 0;
  const isInput = (name: string): boolean => reads.includes(keyOfTable(name));

  const inlineTable = (node: SqlNode, name: string, ctes: Cte['visible']): SqlNode => {
    const alias = node.alias || (node.table_name as string);
    const { sample, column_name_alias: renamed = [] } = node;
    const cte = ctes.get(name);
    if (cte && ++cteUses <= MAX_CTE_USES) {
      const { query_node, aliases = [] } = cte.definition;
      const column_name_alias = [...renamed, ...aliases.slice(renamed.length)];
      const inner = inline(query_node as SqlNode, cte.visible);
      return { ...subquery(inner, alias), sample, column_name_alias };
    }
    if (!isInput(name)) return node;
    const reference = { name: `__reference_${references.length}`, table: keyOfTable(name) };
    references.push(reference);
    return { ...table(reference.name, alias), sample, column_name_alias: renamed };
  };

  const inline = (root: SqlNode, outer: Cte['visible']): SqlNode => {
    let ctes = outer;
    for (const { key, value } of root.cte_map?.map ?? [])
      ctes = new Map([...ctes, [key.toLowerCase(), { definition: value, visible: ctes }]]);
    return rewriteChildren({ ...root, cte_map: { map: [] } }, (node) => {
      if (isQuery(node)) return inline(node, ctes);
      const name = nameOfTable(node);
      return name === undefined ? undefined : inlineTable(node, name, ctes);
    });
  };

  const tree = inline(query, new Map());
  if (references.length > MAX_REFERENCES || cteUses > MAX_CTE_USES) return TOO_LARGE;

  // `silver.orders.id` must lose its schema, as the table has. `orders` must then mean nothing else.
  const tableIn = ({ column_names: [layer, name, field] = [] }: SqlNode): string | undefined =>
    field !== undefined && isInput(`${layer}.${name}`)
      ? `${layer}.${name}`.toLowerCase()
      : undefined;
  const qualifiers = new Set(nodesOf(tree).flatMap((node) => tableIn(node) ?? []));
  const clash = [...qualifiers].find((name) => hasNamesake(query, name));
  if (clash)
    return {
      reason: `${clash} shares its name with another source`,
      remedy: 'Give each an alias.',
    };
  const withoutSchema = (node: SqlNode): SqlNode | undefined =>
    tableIn(node) ? { ...node, column_names: node.column_names?.slice(1) } : undefined;
  return { tree: rewrite(tree, withoutSchema), references };
}

function hasNamesake(query: SqlNode, qualified: string): boolean {
  const name = qualified.split('.')[1];
  return nodesOf(query).some((node) => {
    const isItself = nameOfTable(node) === qualified && !node.alias;
    return node.class === undefined && !isItself && sameName(node.alias || node.table_name, name);
  });
}

export function referencesIn(tree: unknown, all: readonly Reference[]): Reference[] {
  const names = new Set(nodesOf(tree).map(nameOfTable));
  return all.filter(({ name }) => names.has(name));
}
