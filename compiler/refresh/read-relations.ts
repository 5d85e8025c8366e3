// Builds the tree of relations from a parsed query. DuckDB gives every column's name and type.

import type { SqlNode } from '../sql-parser.ts';
import { type Binder, type BoundColumn, type Obstacle, undefinedIfRefused } from './binder.ts';
import { type Reference, referencesIn } from './inline-query.ts';
import { equalitiesIn, joinOf, withFilters } from './joins.ts';
import { columnOf, resolve } from './names.ts';
import { readSelect } from './read-select.ts';
import type { Field, Relation, UnionRelation } from './relation.ts';
import { crossJoin, queriesIn, rewrite, sameName, select, star, subquery } from './syntax.ts';

type Common = Pick<Relation, 'node' | 'fields' | 'references' | 'subqueries'>;

const CONSTANT_ROWS: Obstacle = { reason: 'some of its rows come from no table' };
const UNKNOWN_SOURCE: Obstacle = {
  reason: 'it has a pivot, a lateral subquery or a join with an alias',
  remedy: 'Move that part to an entity of its own.',
};

export class RelationReader {
  private aliases = 0;

  constructor(
    private readonly binder: Binder,
    private readonly references: readonly Reference[],
  ) {}

  query(query: SqlNode): Promise<Relation> {
    return this.source(subquery(query, ''));
  }

  /** `before` is what a lateral source may refer to. */
  private async source(given: SqlNode, before?: SqlNode): Promise<Relation> {
    if (given.type === 'JOIN' && !given.alias) return this.join(given);
    const isUnnamed = given.type === 'SUBQUERY' && !given.alias;
    const node = isUnnamed ? { ...given, alias: `__source_${++this.aliases}` } : given;
    const source = node.alias || node.function?.function_name || '';

    const alone =
      node.type === 'EMPTY'
        ? []
        : await this.binder
            .columnsOf(select([star()], node))
            .catch((error: unknown) =>
              before ? undefinedIfRefused(error) : Promise.reject(error),
            );
    const columns =
      alone ?? (await this.binder.columnsOf(select([star(source)], crossJoin(before ?? {}, node))));
    const references = referencesIn(node, this.references);
    const fields = columns.map((column) => ({ ...column, source }));
    const common = { node, fields, references, subqueries: [] };

    const [reference] = references;
    if (!reference)
      return { ...common, kind: 'opaque', obstacle: CONSTANT_ROWS, isLateral: !alone };
    if (node.type === 'BASE_TABLE') {
      const own = { ...node, column_name_alias: [] };
      const names = node.column_name_alias?.length
        ? await this.binder.columnsOf(select([star()], own))
        : columns;
      return { ...common, kind: 'table', reference, columns: names.map(({ name }) => name) };
    }
    const query = alone && node.type === 'SUBQUERY' ? node.subquery?.node : undefined;
    if (query?.type === 'SELECT_NODE') return this.select(common, query);
    if (query?.type === 'SET_OPERATION_NODE') return this.union(common, query);
    const subqueries = alone ? await this.subqueriesIn(node) : [];
    return { ...common, subqueries, kind: 'opaque', obstacle: UNKNOWN_SOURCE, isLateral: !alone };
  }

  private async select(common: Common, query: SqlNode): Promise<Relation> {
    const { from_table, ...clauses } = query;
    const joined = await this.source(from_table as SqlNode);
    const subqueries = await this.subqueriesIn(Object.values(clauses));
    const read = await readSelect(this.binder, query, joined, common.fields.length);
    if ('reason' in read)
      return { ...common, kind: 'opaque', obstacle: read, subqueries: [joined, ...subqueries] };

    const filter = query.where_clause && resolve(query.where_clause, joined.fields, read.aliases);
    const from = withFilters(joined, await equalitiesIn(this.binder, filter, joined));
    return { ...common, ...read, kind: 'select', query, from, subqueries };
  }

  private async union(common: Common, query: SqlNode): Promise<Relation> {
    const { setop_type: operation = '', setop_all, children = [], modifiers = [] } = query;
    const relations: Relation[] = [];
    for (const child of children) relations.push(await this.query(child));
    const isLimited = modifiers.some(({ type }) => type !== 'ORDER_MODIFIER');
    if (!operation.startsWith('UNION') || isLimited) {
      const reason = isLimited ? 'it has a limit' : `it has an ${operation.toLowerCase()}`;
      const obstacle = { reason, remedy: 'Move that to an entity downstream.' };
      return { ...common, kind: 'opaque', obstacle, subqueries: relations };
    }

    const names = await this.binder.columnsOf(query);
    const branches: UnionRelation['branches'][number][] = [];
    for (const relation of relations) {
      const items: (SqlNode | undefined)[] = [];
      for (const [index, wanted] of names.entries()) {
        const field =
          operation === 'UNION'
            ? relation.fields[index]
            : relation.fields.find(({ name }) => sameName(name, wanted.name));
        items.push(field && (await this.castTo(wanted, field)));
      }
      branches.push({ relation, items });
    }
    return { ...common, kind: 'union', branches, isDistinct: !setop_all };
  }

  private async castTo({ type }: BoundColumn, field: Field): Promise<SqlNode | undefined> {
    if (field.type === type) return columnOf(field);
    const parsed = await this.binder
      .parse(`select cast(value as ${type})`)
      .catch(undefinedIfRefused);
    return rewrite(parsed?.select_list?.[0], (node) =>
      node.class === 'COLUMN_REF' ? columnOf(field) : undefined,
    );
  }

  private async join(node: SqlNode): Promise<Relation> {
    const left = await this.source(node.left as SqlNode);
    const right = await this.source(node.right as SqlNode, left.node);
    return joinOf(this.binder, node, [left, right], {
      references: referencesIn(node, this.references),
      subqueries: await this.subqueriesIn(node.condition),
    });
  }

  /** A subquery that DuckDB cannot bind alone depends on the row at hand, and is left out. */
  private async subqueriesIn(clauses: unknown): Promise<Relation[]> {
    const relations: Relation[] = [];
    for (const query of queriesIn(clauses)) {
      const relation = await this.query(query).catch(undefinedIfRefused);
      if (relation) relations.push(relation);
    }
    return relations;
  }
}
