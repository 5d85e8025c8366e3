// What a person can see of an effect's keys.

import { RunRecords } from '../lambdas/ledger/run-records.ts';
import { isRunning } from '../lambdas/run/services.ts';
import {
  type AttemptRecords,
  attemptsOf,
  type EffectHistory,
  hasChanged,
  isDue,
  type Reopening,
  standingOf,
} from '../lambdas/tasks/effects/effect-history.ts';
import type { Keyed } from '../lambdas/tasks/effects/survey-effect.ts';
import type { NodeKey } from '../pipeline/names.ts';
import type { EffectPlan } from '../pipeline/plan.ts';
import type { EffectStatus } from '../pipeline/summary.ts';
import type { Deployment } from './deployment.ts';

export interface EffectView {
  readonly effectId: string;
  readonly effect: NodeKey;
  readonly key: readonly string[];
  readonly status: EffectStatus | 'not-attempted' | 'under-way';
  readonly attempts: number;
  /** Whether the next run that performs effects will attempt it. */
  readonly due: boolean;
  readonly rowChanged: boolean;
  readonly result?: string;
  readonly detail?: string;
  readonly error?: { readonly name: string; readonly message: string };
  readonly runId?: string;
  /** Each time that a person reopened it, the oldest first. */
  readonly reopened?: readonly Reopening[];
}

export function isSettled({ status }: EffectView): boolean {
  return status === 'succeeded' || status === 'business-result' || status === 'failed';
}

/** The view of a key that has a row in the query, a history, or both. */
export async function viewOfKey(
  deployment: Deployment,
  effect: EffectPlan,
  effectId: string,
  history: EffectHistory,
  row: Keyed | undefined,
): Promise<EffectView> {
  const attempts = attemptsOf(history);
  const latest = attempts.at(-1);
  const { status, result, detail, error = latest?.outcome?.error } = standingOf(history);
  const underWay = status === 'ambiguous' && latest && (await isUnderWay(deployment, latest));
  const reopened = history.flatMap(({ reopening }) => reopening ?? []);
  return {
    effectId,
    effect: effect.key,
    key: row?.key ?? (latest as AttemptRecords).intent.key,
    status: underWay ? 'under-way' : status,
    attempts: attempts.length,
    due: effect.enabled && row !== undefined && isDue(history, row.rowHash, effect.idempotent),
    rowChanged: row !== undefined && hasChanged(history, row.rowHash),
    result,
    detail,
    error,
    runId: latest?.intent.runId,
    reopened: reopened.length > 0 ? reopened : undefined,
  };
}

async function isUnderWay(
  { ledger, executions }: Deployment,
  { intent, outcome }: AttemptRecords,
): Promise<boolean> {
  const pass = outcome
    ? undefined
    : (await new RunRecords(ledger, intent.runId).passes())[intent.pass - 1];
  return pass !== undefined && isRunning(executions, pass);
}
