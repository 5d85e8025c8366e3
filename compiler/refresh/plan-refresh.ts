// Picks the way in which a query's result can follow its inputs' changes. A way must be proved:
// whatever is not recognised is recomputed whole.

import { type EntityKey, isStoredResult, tableName } from '../../pipeline/names.ts';
import { type EntityPlan, entityOf, type Plan, type SqlSourcePlan } from '../../pipeline/plan.ts';
import { viewName, withVariables } from '../../pipeline/sql.ts';
import { listSome } from '../../pipeline/text.ts';
import { isKeyed } from '../../pipeline/traits.ts';
import { nodesOf, type SqlNode } from '../sql-parser.ts';
import {
  type Binder,
  isExact,
  type Obstacle,
  TIME,
  undefinedIfRefused,
  WHOLE_NUMBER,
} from './binder.ts';
import { type InlinedQuery, inlineQuery, type Reference, referencesIn } from './inline-query.ts';
import { columnOf } from './names.ts';
import { obstacleIn } from './obstacles.ts';
import { RelationReader } from './read-relations.ts';
import { comparesRows, type Field, inputsOf, type Relation } from './relation.ts';
import {
  bestOf,
  type Clustering,
  carriersOf,
  clusteringOf,
  endsOf,
  followedBy,
  type Route,
  Router,
} from './routes.ts';
import { identityOf, rewrite, sameName } from './syntax.ts';
import { addedUpBy, GROUP_SIZE, planTotals, type Totals } from './totals.ts';

interface IncrementalPlan extends InlinedQuery {
  /** The tables whose changes it cannot follow. A change to one recomputes the result whole. */
  readonly unfollowed: readonly EntityKey[];
}

/** The rows of some values of one column are computed again, and replace the stored ones. */
export interface SlicePlan extends IncrementalPlan {
  readonly way: 'slices';
  readonly root: Relation;
  readonly slice: Field;
  /** What the table calls it. */
  readonly column: string;
  readonly route: Route;
}

/** Each aggregate keeps running totals, and `tree` computes the result from those. */
export interface TotalsPlan extends IncrementalPlan {
  readonly way: 'totals';
  readonly totals: readonly Totals[];
  /** The references that `tree` still has, which every refresh reads whole. */
  readonly remaining: readonly Reference[];
  readonly router: Router;
}

export type RefreshPlan = SlicePlan | TotalsPlan | ({ readonly way: 'whole' } & Obstacle);

export type QueryEntity = EntityPlan & { readonly source: SqlSourcePlan };

/** From this `clustering` on, the files of a few slices are expected to be a few of all. */
export const CLUSTERED = 2;

const NOT_RECOGNISED: Obstacle = {
  reason: 'its SQL has a form that steplake cannot prove anything about',
  remedy: 'Split it into simpler entities.',
};
const AGGREGATES_LATE: Obstacle = {
  reason: 'it aggregates the result of a window, a distinct or another aggregate',
  remedy: 'Make that result an entity of its own.',
};
const NO_SLICE: Obstacle = {
  reason: 'no column of its result is in every group by, distinct and window partition',
  remedy:
    'Select a key or a date of the input, and keep it in each of those. A float, an interval or JSON does not count.',
};

/** The binder must know each input by its own name. */
export async function planRefresh(
  binder: Binder,
  plan: Plan,
  entity: QueryEntity,
): Promise<RefreshPlan> {
  const planned = await chooseWay(binder, plan, entity).catch(undefinedIfRefused);
  const outcome = planned ?? NOT_RECOGNISED;
  return 'way' in outcome ? outcome : { way: 'whole', ...outcome };
}

async function chooseWay(
  binder: Binder,
  plan: Plan,
  entity: QueryEntity,
): Promise<SlicePlan | TotalsPlan | Obstacle> {
  const { sql, reads } = entity.source;
  const parsed = await binder.parse(withVariables(sql));
  const obstacle = await obstacleIn(binder, entity, parsed);
  if (obstacle) return obstacle;
  const inlined = inlineQuery(parsed, reads);
  if ('reason' in inlined) return inlined;
  // Everything below runs DuckDB's own rendering of the tree, so that must mean the same.
  if (identityOf(await binder.parse(await binder.render(parsed))) !== identityOf(parsed))
    return NOT_RECOGNISED;

  const { tree, references } = inlined;
  for (const { name, table } of references) await binder.define(name, `from ${viewName(table)}`);
  const root = await new RelationReader(binder, references).query(tree);
  const router = new Router(clusteringIn(plan));
  const names = (await binder.columnsOf(parsed)).map(({ name }) => name);
  const slices = root.fields.flatMap((slice, index): SlicePlan | [] => {
    const column = names[index] ?? '';
    if (!isExact(slice.type) || !isStoredResult(column, names.slice(0, index))) return [];
    const route = router.route(root, columnOf(slice));
    const unfollowed = tablesBeyond(followedBy(route), references);
    return { ...inlined, way: 'slices', root, slice, column, route, unfollowed };
  });
  const obstacles: Obstacle[] = [];
  const found = await totalsIn(binder, root, obstacles);
  const totals = found.length > 0 ? await totalsPlan(binder, inlined, found, router) : undefined;

  const followsAny = ({ unfollowed }: IncrementalPlan): boolean => unfollowed.length < reads.length;
  const sliced = bestOf(slices.filter(followsAny).filter(narrowsAny), ({ unfollowed, route }) => [
    -unfollowed.length,
    clusteringOf(route),
  ]);
  const totalled = totals && followsAny(totals) ? totals : undefined;
  const chosen = totalled && prefersTotals(totalled, sliced, slices) ? totalled : sliced;
  if (chosen) return (await givesSameColumns(binder, chosen, parsed)) ? chosen : NOT_RECOGNISED;

  const ends = [...slices.map(({ route }) => route), router.route(root, {})].flatMap(endsOf);
  const met = ends.flatMap((end) => (end.kind === 'none' && end.obstacle) || []);
  const followsSome =
    found.length > 0 || slices.some((one) => narrowsAny(one) && followedBy(one.route).size > 0);
  return met[0] ?? obstacles[0] ?? (followsSome ? readTwice(reads) : NO_SLICE);
}

/** A constant is a slice too, but it is the whole result. */
function narrowsAny({ route }: SlicePlan): boolean {
  const carriers = carriersOf(route);
  return carriers.length === 0 || carriers.some(({ clustering }) => clustering >= 0);
}

function readTwice(reads: readonly EntityKey[]): Obstacle {
  return {
    reason: `it also reads ${listSome(reads.map(tableName))} in a subquery, or joins it on no equality`,
    remedy: 'Join on equal columns of one type, or move that part to an entity downstream.',
  };
}

function tablesBeyond(
  followed: ReadonlySet<Reference>,
  references: readonly Reference[],
): EntityKey[] {
  return [...new Set(references.filter((one) => !followed.has(one)).map(({ table }) => table))];
}

/** The innermost aggregates that can keep totals. It notes why the others cannot. */
async function totalsIn(
  binder: Binder,
  relation: Relation,
  obstacles: Obstacle[],
  found: Totals[] = [],
): Promise<Totals[]> {
  const isCandidate =
    relation.kind === 'select' && relation.groups && addedUpBy(relation.from).length > 0;
  const totals = isCandidate
    ? await planTotals(binder, relation, `__totals_${found.length}`).catch(undefinedIfRefused)
    : undefined;
  const isKept = totals !== undefined && 'above' in totals;
  if (isKept) found.push(totals);
  else if (totals) obstacles.push(totals);
  else if (relation.kind === 'select' && relation.groups && comparesBelow(relation.from))
    obstacles.push(AGGREGATES_LATE);

  const inner = isKept
    ? relation.subqueries.filter(({ node }) => isInside(node.subquery?.node, totals.above))
    : [...inputsOf(relation), ...relation.subqueries];
  for (const part of inner) await totalsIn(binder, part, obstacles, found);
  return found;
}

function comparesBelow(relation: Relation): boolean {
  return comparesRows(relation) || inputsOf(relation).some(comparesBelow);
}

function isInside(wanted: SqlNode | undefined, tree: SqlNode): boolean {
  return nodesOf(tree).includes(wanted as SqlNode);
}

async function totalsPlan(
  binder: Binder,
  { tree: original, references }: InlinedQuery,
  totals: readonly Totals[],
  router: Router,
): Promise<TotalsPlan | undefined> {
  const aboveTotals = (node: SqlNode): SqlNode | undefined => {
    const above = totals.find(({ relation }) => relation.query === node)?.above;
    return above && rewrite(above, aboveTotals);
  };
  const tree = rewrite(original, aboveTotals);
  for (const { name, keys, measures } of totals) {
    const columns = [...keys, { name: GROUP_SIZE, type: 'BIGINT' }, ...measures];
    await binder.define(name, `select ${columns.map((one) => `null::${one.type} as ${one.name}`)}`);
  }
  const remaining = referencesIn(tree, references);
  const added = totals.flatMap(({ followed }) => followed);
  // A table that is read whole in any case is not worth its totals.
  if (remaining.some(({ table }) => added.some((one) => one.table === table))) return undefined;
  const unfollowed = tablesBeyond(
    new Set(added),
    totals.flatMap((one) => one.references),
  );
  return { way: 'totals', tree, references, totals, remaining, router, unfollowed };
}

/** Slices keep no totals, and cost less where a few groups lie in a few files. */
function prefersTotals(
  { totals, remaining, unfollowed }: TotalsPlan,
  sliced: SlicePlan | undefined,
  slices: readonly SlicePlan[],
): boolean {
  if (!sliced) return true;
  const reaches = ({ route }: SlicePlan, wanted: readonly Reference[], least: number): boolean =>
    carriersOf(route).some((one) => wanted.includes(one.reference) && one.clustering >= least);
  // What remains is read whole, which is fair for a table with one row for each group.
  const isAtGrainOfGroups = ({ followed }: Totals): boolean =>
    slices.some((one) => reaches(one, followed, -1) && reaches(one, remaining, CLUSTERED));
  if (remaining.length > 0 && !totals.some(isAtGrainOfGroups)) return false;
  if (sliced.unfollowed.length !== unfollowed.length)
    return sliced.unfollowed.length > unfollowed.length;
  return totals.some(({ followed }) => !reaches(sliced, followed, CLUSTERED));
}

async function givesSameColumns(
  binder: Binder,
  { tree }: InlinedQuery,
  original: SqlNode,
): Promise<boolean> {
  const typesOf = async (query: SqlNode): Promise<string> =>
    JSON.stringify((await binder.columnsOf(query)).map(({ type }) => type));
  return (await typesOf(tree)) === (await typesOf(original));
}

/** Whole numbers that identify rows rise with time, as times do. Random text keys are only sorted once. */
function clusteringIn(plan: Plan): Clustering {
  return ({ table }, column, type) => {
    const { write, timeColumn } = entityOf(plan, table);
    const isKey = isKeyed(write) && sameName(write.key[0], column);
    const isNumber = WHOLE_NUMBER.test(type);
    if (isNumber && (isKey || sameName('id', column))) return isKey ? 6 : 5;
    if (TIME.test(type)) return isKey || sameName(timeColumn, column) ? 4 : 3;
    if (isKey) return CLUSTERED;
    // A partition has files of its own, but one that every day adds to is most of the table.
    if (write.partitionBy.some((name) => sameName(name, column))) return CLUSTERED - 0.5;
    return isNumber ? 1 : 0;
  };
}
