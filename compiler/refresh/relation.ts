// A query as a tree of relations, in which every column says which source it comes from.

import type { SqlNode } from '../sql-parser.ts';
import type { BoundColumn, Obstacle } from './binder.ts';
import type { Reference } from './inline-query.ts';

/** A column of one source in a `from` clause. */
export interface Field extends BoundColumn {
  readonly source: string;
  /** Set when `using` has joined it to another, which its bare name then stands for. */
  readonly isMerged?: boolean;
}

interface Common {
  /** It can stand as a `from` clause. */
  readonly node: SqlNode;
  readonly fields: readonly Field[];
  /** All the tables inside it. */
  readonly references: readonly Reference[];
  /** The queries inside its expressions that do not depend on the row at hand. */
  readonly subqueries: readonly Relation[];
}

export interface TableRelation extends Common {
  readonly kind: 'table';
  readonly reference: Reference;
  /** The table's own names for the fields. */
  readonly columns: readonly string[];
}

export interface SelectRelation extends Common {
  readonly kind: 'select';
  readonly query: SqlNode;
  readonly from: Relation;
  /** One for each field, over the fields of `from`. */
  readonly items: readonly SqlNode[];
  /** The names that the query itself gives to items. */
  readonly aliases: ReadonlyMap<string, SqlNode>;
  /** Undefined unless it aggregates. */
  readonly groups?: readonly SqlNode[];
  /** The keys of each window, and of `distinct on`. */
  readonly partitions: readonly (readonly SqlNode[])[];
  readonly isDistinct: boolean;
  readonly isLimited: boolean;
}

export interface UnionRelation extends Common {
  readonly kind: 'union';
  /** `items` has the branch's value for each field, where it has one. */
  readonly branches: readonly { relation: Relation; items: readonly (SqlNode | undefined)[] }[];
  readonly isDistinct: boolean;
}

/** Two expressions, of one type, that a join makes equal. */
export interface Equality {
  readonly condition: SqlNode;
  readonly left: SqlNode;
  readonly right: SqlNode;
}

export interface JoinRelation extends Common {
  readonly kind: 'join';
  /** In an outer join, the side whose rows are all kept. */
  readonly left: Relation;
  readonly right: Relation;
  readonly isOuter: boolean;
  /** Those of its own condition and of the filters above it. They need not be between its sides. */
  readonly equalities: readonly Equality[];
}

/** Rows that no table gives, or that come about in a way which a refresh cannot follow. */
export interface OpaqueRelation extends Common {
  readonly kind: 'opaque';
  readonly obstacle: Obstacle;
  /** Set when it depends on the row that it is joined to. */
  readonly isLateral?: boolean;
}

export type Relation =
  TableRelation | SelectRelation | UnionRelation | JoinRelation | OpaqueRelation;

/** The relations whose rows it is made of. */
export function inputsOf(relation: Relation): Relation[] {
  if (relation.kind === 'select') return [relation.from];
  if (relation.kind === 'union') return relation.branches.map((branch) => branch.relation);
  return relation.kind === 'join' ? [relation.left, relation.right] : [];
}

/** Whether what a select or a union makes of a row depends on its other rows. */
export function comparesRows(relation: Relation): boolean {
  if (relation.kind === 'union') return relation.isDistinct;
  if (relation.kind !== 'select') return false;
  const { groups, partitions, isDistinct, isLimited } = relation;
  return groups !== undefined || partitions.length > 0 || isDistinct || isLimited;
}
