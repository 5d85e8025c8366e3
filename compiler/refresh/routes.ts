// Traces a value of a relation's rows back to the tables that decide it. A route proves two things:
// which values a table's changed rows can affect, and which rows are enough to compute given values.

import { nodesOf, type SqlNode } from '../sql-parser.ts';
import { isExact, type Obstacle } from './binder.ts';
import type { Reference } from './inline-query.ts';
import { tiesBetween } from './joins.ts';
import { fieldsIn, indexOfField, isOver, isRowWise, substitute } from './names.ts';
import { type Order, orderOf } from './order.ts';
import type { Field, JoinRelation, Relation, SelectRelation, UnionRelation } from './relation.ts';
import { comparesRows } from './relation.ts';
import { column, columnsIn, identityOf, isAmong } from './syntax.ts';

export interface TableRoute {
  readonly kind: 'table';
  readonly reference: Reference;
  /** Over the table's own column names. */
  readonly value: SqlNode;
  /** Set when the value rises with one column, so that statistics can rule files out. */
  readonly order?: Order;
  /** From 0 to 6, how likely equal values are to lie in the same files. */
  readonly clustering: number;
}

/** One equality of a join, seen from one of its sides. */
export interface Link {
  readonly nearKey: SqlNode;
  /** The route of that key on the near side. */
  readonly back: Route;
  /** The route of the other key on the far side. */
  readonly onward: Route;
  readonly matchesNull: boolean;
}

/** The value comes from the near side, and the far side matters only where it is joined to that. */
export interface JoinRoute {
  readonly kind: 'join';
  readonly near: Relation;
  readonly value: SqlNode;
  readonly route: Route;
  readonly link: Link;
  /** Whether the value is the link's key, so that the far side has it too. */
  readonly isShared: boolean;
  /** Set on an outer join's nullable side. Every row with no partner then has the value null. */
  readonly isNullable: boolean;
}

export type Route =
  | TableRoute
  | JoinRoute
  | { readonly kind: 'union'; readonly branches: readonly Route[] }
  | { readonly kind: 'none'; readonly obstacle?: Obstacle };

/** Says how well a table's files are clustered by a column, as `TableRoute` does. */
export type Clustering = (reference: Reference, column: string, type: string) => number;

const NO_ROUTE: Route = { kind: 'none' };
const blocked = (reason: string, remedy: string): Route => ({
  kind: 'none',
  obstacle: { reason, remedy },
});
const LIMITED = blocked('it has a limit', 'Move the limit to an entity downstream.');
const UNPARTITIONED = blocked(
  'a window has no partition by',
  'Partition it by a column of the result, or move it to an entity downstream.',
);

export class Router {
  // Without this, each join of a chain would double the work.
  private readonly known = new Map<Relation, Map<string, Route>>();

  constructor(private readonly clustering: Clustering) {}

  route(relation: Relation, value: SqlNode): Route {
    const routes = this.known.get(relation) ?? new Map<string, Route>();
    const route = routes.get(identityOf(value)) ?? this.trace(relation, value);
    this.known.set(relation, routes.set(identityOf(value), route));
    return route;
  }

  /** The best equality between two sides of a join. One whose key is `preferred` spares a query. */
  link(join: JoinRelation, near: Relation, preferred?: SqlNode): Link | undefined {
    const far = near === join.left ? join.right : join.left;
    const links = tiesBetween(join.equalities, near, far).map(({ condition, left, right }) => ({
      nearKey: left,
      back: this.route(near, left),
      onward: this.route(far, right),
      matchesNull: condition.type !== 'COMPARE_EQUAL',
    }));
    const merit = ({ nearKey, back, onward }: Link): number[] => [
      followedBy(onward).size,
      Number(preferred !== undefined && isAmong(preferred, [nearKey])),
      clusteringOf(back) + clusteringOf(onward),
    ];
    return bestOf(links, merit);
  }

  private trace(relation: Relation, value: SqlNode): Route {
    if (relation.kind === 'opaque') return { kind: 'none', obstacle: relation.obstacle };
    if (relation.kind === 'select' && relation.isLimited) return LIMITED;
    if (!isRowWise(value, relation.fields)) return NO_ROUTE;
    // 0.0 and -0.0 are one group, and a function of them need not be.
    if (comparesRows(relation) && !readsExactly(value, relation.fields)) return NO_ROUTE;
    if (relation.kind === 'select') return this.throughSelect(relation, value);
    if (relation.kind === 'union') return this.throughUnion(relation, value);
    if (relation.kind === 'join') return this.throughJoin(relation, value);

    const { reference, fields, columns } = relation;
    const own = substitute(
      value,
      fields,
      columns.map((name) => column(name)),
    );
    const [field] = fieldsIn(value, fields);
    const order = field && orderOf(own, field.type);
    const unordered = field ? 0 : -1;
    const clustering = order ? this.clustering(reference, order.column, field.type) : unordered;
    return { kind: 'table', reference, value: own, order, clustering };
  }

  private throughSelect(relation: SelectRelation, value: SqlNode): Route {
    const { fields, from, items, groups, partitions } = relation;
    if (partitions.some((keys) => keys.length === 0)) return UNPARTITIONED;
    if (groups?.length === 0) return NO_ROUTE;
    const used = columnsIn(value).map((node) => items[indexOfField(fields, node)] as SqlNode);
    const survives = [...(groups ? [groups] : []), ...partitions].every((keys) =>
      used.every((item) => isDecidedBy(item, keys, from.fields)),
    );
    return survives ? this.route(from, substitute(value, fields, items)) : NO_ROUTE;
  }

  private throughUnion({ fields, branches }: UnionRelation, value: SqlNode): Route {
    const routes = branches.map(({ relation, items }) =>
      columnsIn(value).every((node) => items[indexOfField(fields, node)])
        ? this.route(relation, substitute(value, fields, items))
        : NO_ROUTE,
    );
    return { kind: 'union', branches: routes };
  }

  private throughJoin(join: JoinRelation, value: SqlNode): Route {
    const near = [join.left, join.right].find(({ fields }) => isOver(value, fields));
    if (!near || (near.kind === 'opaque' && near.isLateral)) return NO_ROUTE;
    const isNullable = join.isOuter && near === join.right;
    if (isNullable && !keepsNull(value)) return NO_ROUTE;

    const route = this.route(near, value);
    const link = this.link(join, near, value);
    if (!link) return isNullable ? NO_ROUTE : route;
    const isShared = !isNullable && isAmong(value, [link.nearKey]);
    return { kind: 'join', near, value, route, link, isShared, isNullable };
  }
}

/** Whether rows that agree in the keys agree in the expression. */
function isDecidedBy(item: SqlNode, keys: readonly SqlNode[], fields: readonly Field[]): boolean {
  if (isAmong(item, keys)) return true;
  const exactKeys = keys.filter((key) => readsExactly(key, fields));
  const outsideKeys = nodesOf(item, (node) => !isAmong(node, exactKeys));
  return !outsideKeys.some((node) => node.class === 'COLUMN_REF');
}

function readsExactly(expression: SqlNode, fields: readonly Field[]): boolean {
  return fieldsIn(expression, fields).every((field) => field && isExact(field.type));
}

function keepsNull(value: SqlNode): boolean {
  return value.class === 'CAST' ? keepsNull(value.child ?? {}) : value.class === 'COLUMN_REF';
}

/** The routes that a change can take to the value. */
export function stepsOf(route: Route): readonly Route[] {
  if (route.kind === 'join') return [route.route, route.link.onward];
  return route.kind === 'union' ? route.branches : [];
}

export function endsOf(route: Route): Route[] {
  return route.kind === 'join' || route.kind === 'union' ? stepsOf(route).flatMap(endsOf) : [route];
}

/** The tables whose changes the route can follow. */
export function followedBy(route: Route): Set<Reference> {
  return new Set(endsOf(route).flatMap((end) => (end.kind === 'table' ? end.reference : [])));
}

/** The tables whose own rows hold the value. */
export function carriersOf(route: Route): TableRoute[] {
  if (route.kind === 'table') return [route];
  if (route.kind === 'join' && route.isNullable) return [];
  const steps = route.kind === 'join' && !route.isShared ? [route.route] : stepsOf(route);
  return steps.flatMap(carriersOf);
}

/** That of the worst of its carriers, since all of them are read by the value. */
export function clusteringOf(route: Route): number {
  const carriers = carriersOf(route);
  return carriers.length > 0 ? Math.min(...carriers.map(({ clustering }) => clustering)) : -2;
}

/** The first of those with the greatest merit, whose parts count in order. */
export function bestOf<Item>(
  items: readonly Item[],
  merit: (item: Item) => readonly number[],
): Item | undefined {
  const merits = new Map(items.map((item) => [item, merit(item)]));
  const difference = (a: Item, b: Item): number =>
    merits
      .get(b)
      ?.map((part, index) => part - (merits.get(a)?.[index] ?? 0))
      .find(Boolean) ?? 0;
  return items.toSorted(difference)[0];
}
