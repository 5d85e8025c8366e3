// Rewrites a query so that each mention of a table has a name of its own, and can be given other rows.

import { type EntityKey, keyOfTable } from '../../pipeline/names.ts';
import { nameOfTable } from '../sql-facts.ts';
import { nodesOf, type SqlNode } from '../sql-parser.ts';
import { column, isQuery, rewrite, rewriteChildren, subquery, table } from './syntax.ts';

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
export const MAX_REFERENCES = 100;
const MAX_CTE_USES = 1000;

/** Undefined when the query would grow past the limits. */
export function inlineQuery(query: SqlNode, reads: readonly EntityKey[]): InlinedQuery | undefined {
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

  const tree = rewrite(inline(query, new Map()), (node) => {
    // `silver.orders.id` must lose its schema, as the table has.
    const [layer, ...rest] = node.column_names ?? [];
    return rest.length > 1 && isInput(`${layer}.${rest[0]}`.toLowerCase())
      ? { ...column(...rest), alias: node.alias }
      : undefined;
  });
  const fits = references.length <= MAX_REFERENCES && cteUses <= MAX_CTE_USES;
  return fits ? { tree, references } : undefined;
}

export function referencesIn(tree: unknown, all: readonly Reference[]): Reference[] {
  const names = new Set(nodesOf(tree).map(nameOfTable));
  return all.filter(({ name }) => names.has(name));
}
