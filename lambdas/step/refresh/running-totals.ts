// Refreshes a result from running totals: each aggregate keeps its groups' counts, sums and extremes
// in files of their own, and all that stands above it is computed from those.

import type { Reference } from '../../../compiler/refresh/inline-query.ts';
import type { TotalsPlan } from '../../../compiler/refresh/plan-refresh.ts';
import { inputsOf, type Relation } from '../../../compiler/refresh/relation.ts';
import { bestOf, clusteringOf } from '../../../compiler/refresh/routes.ts';
import { addedUpBy, type Totals } from '../../../compiler/refresh/totals.ts';
import { columnList, matchedIn } from '../../../pipeline/sql.ts';
import { bytesOf, type DataFile } from '../../lake/delta-actions.ts';
import type { ObjectStore } from '../../store/object-store.ts';
import { narrow } from './follow-routes.ts';
import { copiesOf, InputChanges } from './input-changes.ts';
import { Reading, type RefreshScope, viewOf } from './reading.ts';
import { type ChangeContext, changedRowsOf } from './row-changes.ts';
import { combinedSql, readTotals, totalledSql, writeTotals } from './totals-sql.ts';
import { valuesOf } from './values.ts';
import { firstStepOf, type Recomputed, type Way } from './way.ts';

/** One file of a table that drives an aggregate. An aggregate that cannot be cut is one part, with no file. */
interface Part {
  readonly totals: Totals;
  readonly reference?: Reference;
  readonly file?: DataFile;
}

export function byTotals(
  scope: RefreshScope,
  plan: TotalsPlan,
  { store, maxBytes }: { store: ObjectStore; maxBytes: number },
): Way {
  const { workspace, binder } = scope;

  /** `update` gives a table of an aggregate's new totals, or undefined if they stay as they are. */
  const updateAll = async (
    earlier: Recomputed['totals'] = [],
    update: (totals: Totals, stored: string) => Promise<string | undefined>,
  ): Promise<Recomputed['totals']> => {
    const files: (readonly DataFile[])[] = [];
    for (const [index, totals] of plan.totals.entries()) {
      const kept = earlier[index] ?? [];
      const stored = await readTotals(workspace, store, totals, kept);
      const updated = await update(totals, stored);
      await binder.define(totals.name, `from ${updated ?? stored}`);
      files.push(updated ? await writeTotals(workspace, store, totals, updated) : kept);
    }
    return files;
  };
  const result = async (totals: Recomputed['totals']): Promise<Recomputed> => {
    const sql = await binder.render(plan.tree);
    await new Reading(scope).define(plan.remaining, sql);
    return { sql, totals };
  };

  return {
    identity: plan.totals.map(({ rows, measures }) => [rows, measures]),

    async build(earlier) {
      const parts = plan.totals.flatMap((totals) => partsOf(scope, totals));
      const done = earlier?.filesDone ?? 0;
      const taken = firstStepOf(parts.slice(done), maxBytes);
      const totals = await updateAll(earlier?.totals, async (one, stored) =>
        taken.some((part) => part.totals === one) ? addParts(scope, one, stored, taken) : undefined,
      );
      const filesDone = done + taken.length;
      return filesDone < parts.length ? { totals, filesDone } : result(totals);
    },

    async follow(earlier, files) {
      const queries: string[] = [];
      for (const { rows } of plan.totals) queries.push(await binder.render(rows));
      const references = plan.totals.flatMap((totals) => totals.references);
      const changes = await InputChanges.forQueries(scope, files, references, queries);
      const context = { scope, router: plan.router, changes };
      return result(
        await updateAll(earlier.totals, (totals, stored) => addChanges(context, totals, stored)),
      );
    },
  };
}

function partsOf(scope: RefreshScope, totals: Totals): Part[] {
  const parts = (driversOf(scope, totals.relation.from) ?? []).flatMap((reference) =>
    viewOf(scope, reference)
      .files.files.toSorted((a, b) => (a.path < b.path ? -1 : 1))
      .map((file) => ({ totals, reference, file })),
  );
  return parts.length > 0 ? parts : [{ totals }];
}

/** Tables such that each row of the relation comes from one row of one of them. Of a join's, the largest. */
function driversOf(scope: RefreshScope, relation: Relation): Reference[] | undefined {
  if (relation.kind === 'table') return [relation.reference];
  if (addedUpBy(relation).length === 0) return undefined;
  const isOuter = relation.kind === 'join' && relation.isOuter;
  const ofInputs = (isOuter ? [relation.left] : inputsOf(relation)).map((input) =>
    driversOf(scope, input),
  );
  if (relation.kind === 'union')
    return ofInputs.includes(undefined) ? undefined : (ofInputs.flat() as Reference[]);
  return bestOf(ofInputs, (drivers) => [
    drivers ? bytesOf(drivers.flatMap((one) => viewOf(scope, one).files.files)) : -1,
  ]);
}

async function addParts(
  scope: RefreshScope,
  totals: Totals,
  stored: string,
  parts: readonly Part[],
): Promise<string> {
  const given = (driversOf(scope, totals.relation.from) ?? []).map((reference) => {
    const taken = new Set(
      parts.filter((part) => part.reference === reference).map(({ file }) => file),
    );
    return [reference, viewOf(scope, reference).files.where((file) => taken.has(file))] as const;
  });
  const gained = totalledSql(totals, `(${await scope.binder.render(totals.rows)})`);
  await new Reading(scope, new Map(given)).define(totals.references, gained);
  return scope.workspace.table('totals', combinedSql(totals, { stored, gained }));
}

async function addChanges(
  context: ChangeContext,
  totals: Totals,
  stored: string,
): Promise<string | undefined> {
  const { workspace } = context.scope;
  const changes = await changedRowsOf(context, totals);
  if (!changes || (await workspace.db.count(changes)) === 0) return undefined;
  const gained = totalledSql(totals, copiesOf(changes, 1));
  const lost = totalledSql(totals, copiesOf(changes, -1));
  const combined = await workspace.table('totals', combinedSql(totals, { stored, gained, lost }));

  const stale = `(from ${combined} where __is_stale)`;
  if ((await workspace.db.count(stale)) === 0) return combined;
  const reread = await readAgain(context, totals, stale);
  return workspace.table(
    'totals',
    `from ${combined} where not __is_stale union all by name ${reread}`,
  );
}

/** A query for the totals of some groups, from the present rows. */
async function readAgain(
  { scope, router }: ChangeContext,
  totals: Totals,
  groups: string,
): Promise<string> {
  const { keys, relation, references } = totals;
  const reading = new Reading(scope);
  const routes = keys.map(({ name, value }) => ({
    name,
    route: router.route(relation.from, value),
  }));
  const best = bestOf(routes, ({ route }) => [clusteringOf(route)]);
  if (best) {
    const values = await valuesOf(scope.workspace, [`select ${best.name} from ${groups}`]);
    await narrow(reading, best.route, values);
  }
  const isWanted = best
    ? matchedIn(`(select ${columnList(keys)} from ${groups})`, keys, 'counted')
    : 'true';
  const rows = `(from (${await scope.binder.render(totals.rows)}) as counted where ${isWanted})`;
  const sql = totalledSql(totals, rows);
  await reading.define(references, sql);
  return sql;
}
