import type { ErasureRequest } from '../../lambdas/lake/erasure-requests.ts';
import { leaseOf } from '../../lambdas/run/pass.ts';
import type { ErasedFromTable } from '../../pipeline/erasure-report.ts';
import type { Plan } from '../../pipeline/plan.ts';
import type { Deployment } from '../deployment.ts';
import { openTables, type Tables } from './dependants.ts';
import { type CleanMarks, ErasureProgress } from './progress.ts';
import { type ErasureScope, scopeOf } from './scope.ts';

/** A request, and how things stand for it at one moment. */
export interface Survey {
  readonly progress: ErasureProgress;
  readonly scope: ErasureScope;
  readonly tables: Tables;
  /** Set once the dependants have followed, unless something may have undone that. */
  readonly marks?: CleanMarks;
  readonly restoredAt?: string;
}

export interface Findings {
  readonly tables: readonly ErasedFromTable[];
  readonly landingFiles: readonly string[];
}

export async function surveyErasure(
  deployment: Deployment,
  plan: Plan,
  request: ErasureRequest,
): Promise<Survey> {
  const { lake } = deployment;
  const tables = await openTables(lake, plan);
  const scope = await scopeOf(lake, plan, request, tables);
  const progress = await ErasureProgress.of(lake, request);
  const { restoredAt } = await leaseOf(deployment).read();
  const followed = progress.standing('followed');
  const stands =
    followed?.restoredAt === restoredAt &&
    scope.reached.every(
      ({ entity: { key } }) => followed?.marks[key]?.log === tables(key).logVersion?.log,
    );
  return { progress, scope, tables, restoredAt, marks: stands ? followed?.marks : undefined };
}

/** Whether only deliveries and the purge are left to do. */
export function hasFollowed({ marks }: Pick<Survey, 'marks'>, { tables }: Findings): boolean {
  return marks !== undefined && tables.every(({ files }) => files === 0);
}
