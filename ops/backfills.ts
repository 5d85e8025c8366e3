import {
  approveBackfill,
  findBackfill,
  rejectBackfill,
} from '../lambdas/tasks/health/decisions.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import { describeBackfill } from '../lambdas/tasks/health/provenance.ts';
import { type Backfill, type Decision, isPending } from '../pipeline/health.ts';
import { completeId } from '../pipeline/id-prefix.ts';
import { feedsOf } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';
import { fetchedRows } from './fetched-rows.ts';
import type { QueryResult } from './query.ts';

export interface BackfillDetail extends QueryResult {
  readonly backfill: Backfill;
  readonly description: string;
  /** How many rows were fetched. `rows` has the first of them. */
  readonly total: number;
}

export interface DecidedBackfill {
  readonly backfill: Backfill;
  /** Whether its source declares a `fetchRange`. */
  readonly canFetch: boolean;
}

const DECISIONS = { approve: approveBackfill, reject: rejectBackfill };

export async function listBackfills(
  deployment: Deployment,
  { all }: { all?: boolean },
): Promise<Backfill[]> {
  const { backfills } = await new Journal(deployment).read();
  return backfills.filter((backfill) => all || isPending(backfill));
}

export async function showBackfill(
  deployment: Deployment,
  id: string,
  limit: number,
): Promise<BackfillDetail> {
  const state = await new Journal(deployment).read();
  const backfill = findBackfill(state, fullId(state.backfills, id));
  const fetched = await fetchedRows(deployment, backfill, limit);
  return { ...fetched, backfill, description: describeBackfill(backfill) };
}

export async function decideBackfills(
  deployment: Deployment,
  choice: keyof typeof DECISIONS,
  ids: readonly string[],
  decision: Decision,
): Promise<DecidedBackfill[]> {
  const state = await new Journal(deployment).read();
  // Every id is checked first, so that a mistake in one decides none.
  const fullIds = ids.map((id) => findBackfill(state, fullId(state.backfills, id)).id);
  const backfills: Backfill[] = [];
  for (const id of fullIds)
    backfills.push(await DECISIONS[choice](new Journal(deployment), id, decision));
  const sources = feedsOf(await deployment.plan())?.sources ?? [];
  return backfills.map((backfill) => ({
    backfill,
    canFetch: sources.some(({ id, canFetch }) => canFetch && id === backfill.source),
  }));
}

function fullId(backfills: readonly Backfill[], given: string): string {
  return completeId(
    'gap backfill',
    given,
    backfills.map(({ id }) => id),
  );
}
