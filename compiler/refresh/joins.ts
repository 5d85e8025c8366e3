// Finds the equalities that tie the sides of a join together, in either join syntax.

import type { SqlNode } from '../sql-parser.ts';
import { type Binder, isExact, WHOLE_NUMBER } from './binder.ts';
import { columnOf, isOver, isRowWise, resolve } from './names.ts';
import type { Equality, Field, JoinRelation, Relation } from './relation.ts';
import { columnsIn, comparison, conjunctsOf, crossJoin, sameName, select } from './syntax.ts';

const FOLLOWED_TYPES = ['INNER', 'LEFT', 'RIGHT'];
const FOLLOWED_SYNTAX = ['REGULAR', 'NATURAL', 'CROSS'];
const EQUALITIES = ['COMPARE_EQUAL', 'COMPARE_NOT_DISTINCT_FROM'];

export async function joinOf(
  binder: Binder,
  given: SqlNode,
  [first, second]: readonly [Relation, Relation],
  { references, subqueries }: Pick<Relation, 'references' | 'subqueries'>,
): Promise<Relation> {
  const { join_type: type = '', ref_type: syntax = '', condition } = given;
  const [left, right] = type === 'RIGHT' ? [second, first] : [first, second];
  const isFollowed = FOLLOWED_TYPES.includes(type) && FOLLOWED_SYNTAX.includes(syntax);
  // After a full join, a bare name stands for whichever side has a value. So it stays in doubt.
  const pairs = isFollowed ? mergedPairs(given, left.fields, right.fields) : [];
  const fields = [...first.fields, ...second.fields].map((field) =>
    pairs.some(([, merged]) => merged === field) ? { ...field, isMerged: true } : field,
  );
  const node = { ...given, left: first.node, right: second.node };
  const common = { node, fields, references, subqueries };

  if (!isFollowed) {
    const kind = (FOLLOWED_SYNTAX.includes(syntax) ? type : syntax).toLowerCase();
    const obstacle = {
      reason: `only inner and left joins are followed, and its join is ${kind}`,
      remedy: 'Write it as one of those, or move it to an entity downstream.',
    };
    return { ...common, kind: 'opaque', obstacle, subqueries: [first, second, ...subqueries] };
  }
  const conditions = [
    ...pairs.map(([kept, merged]) => comparison('COMPARE_EQUAL', columnOf(kept), columnOf(merged))),
    ...(condition ? [resolve(condition, fields)] : []),
  ];
  const equalities: Equality[] = [];
  for (const one of conditions) equalities.push(...(await equalitiesIn(binder, one, common)));
  return { ...common, kind: 'join', left, right, isOuter: type !== 'INNER', equalities };
}

function mergedPairs(
  { ref_type, using_columns = [] }: SqlNode,
  left: readonly Field[],
  right: readonly Field[],
): (readonly [Field, Field])[] {
  const isJoinedOn = ({ name, isMerged }: Field): boolean =>
    !isMerged && (ref_type === 'NATURAL' || using_columns.some((used) => sameName(used, name)));
  return left.filter(isJoinedOn).flatMap((kept) => {
    const namesakes = [...left, ...right].filter(
      (field) => field !== kept && isJoinedOn(field) && sameName(field.name, kept.name),
    );
    const [merged, another] = namesakes;
    return merged && !another && right.includes(merged) ? [[kept, merged] as const] : [];
  });
}

/** The conjuncts of a resolved condition that compare two sources' values without converting them. */
export async function equalitiesIn(
  binder: Binder,
  condition: SqlNode | undefined,
  { node, fields }: Pick<Relation, 'node' | 'fields'>,
): Promise<Equality[]> {
  if (node.type !== 'JOIN') return [];
  const isKey = (side: SqlNode): boolean => columnsIn(side).length > 0 && isRowWise(side, fields);

  const equalities: Equality[] = [];
  for (const conjunct of conjunctsOf(condition)) {
    const { type = '', left = {}, right = {} } = conjunct;
    if (!EQUALITIES.includes(type) || !isKey(left) || !isKey(right)) continue;
    const types = (await binder.columnsOf(select([left, right], node))).map(({ type }) => type);
    const [one = '', other] = types;
    if ((one === other && isExact(one)) || types.every((type) => WHOLE_NUMBER.test(type)))
      equalities.push({ condition: conjunct, left, right });
  }
  return equalities;
}

/** Hands the equalities of a `where`, or of an inner join, down to the inner joins whose rows they filter. */
export function withFilters(relation: Relation, filters: readonly Equality[]): Relation {
  if (relation.kind !== 'join') return relation;
  if (relation.isOuter) {
    const [left, right] = [withFilters(relation.left, filters), withFilters(relation.right, [])];
    return { ...relation, left, right };
  }
  const equalities = [...filters, ...relation.equalities].filter(({ condition }) =>
    isOver(condition, relation.fields),
  );
  const { left, right } = inConnectedOrder(relation, equalities);
  return {
    ...relation,
    equalities,
    left: withFilters(left, equalities),
    right: withFilters(right, equalities),
  };
}

/** In `from a, b, c`, a and b may be tied only through c. This joins each table to one that it is tied to. */
function inConnectedOrder(join: JoinRelation, equalities: readonly Equality[]): JoinRelation {
  const [first, ...waiting] = operandsOf(join) as [Relation, ...Relation[]];
  if (waiting.length < 2 || waiting.some((one) => one.kind === 'opaque' && one.isLateral))
    return join;

  let joined = first;
  while (waiting.length > 0) {
    const tied = waiting.findIndex((one) => tiesBetween(equalities, joined, one).length > 0);
    const [next] = waiting.splice(Math.max(tied, 0), 1) as [Relation];
    joined = {
      kind: 'join',
      node: crossJoin(joined.node, next.node),
      fields: [...joined.fields, ...next.fields],
      references: [...joined.references, ...next.references],
      subqueries: [],
      left: joined,
      right: next,
      isOuter: false,
      equalities: [],
    };
  }
  return joined as JoinRelation;
}

function operandsOf(relation: Relation): Relation[] {
  const isCross = relation.kind === 'join' && relation.node.ref_type === 'CROSS';
  return isCross ? [relation.left, relation.right].flatMap(operandsOf) : [relation];
}

/** The equalities between two relations, each turned so that its `left` is over the first. */
export function tiesBetween(
  equalities: readonly Equality[],
  first: Relation,
  second: Relation,
): Equality[] {
  return equalities
    .flatMap((equality) => [equality, { ...equality, left: equality.right, right: equality.left }])
    .filter(({ left, right }) => isOver(left, first.fields) && isOver(right, second.fields));
}

/** What a relation's rows must meet beyond its own SQL. Without these, a comma would join every row to every other. */
export function filtersOf(relation: Relation): SqlNode[] {
  if (relation.kind !== 'join') return [];
  return relation.isOuter
    ? filtersOf(relation.left)
    : [
        ...relation.equalities.map(({ condition }) => condition),
        ...[relation.left, relation.right].flatMap(filtersOf),
      ];
}
