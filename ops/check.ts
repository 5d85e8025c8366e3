import { type Changes, compareWithLake } from '../lambdas/maintenance/stored-state.ts';
import type { CheckResult } from '../lambdas/worker/methods.ts';
import { bindParams, type GivenParams } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { refusal } from '../pipeline/schema/validate.ts';
import type { Deployment } from './deployment.ts';
import { missingBackups } from './engine-list.ts';

export interface CheckReport extends Changes {
  readonly pipeline: string;
  readonly stage: string;
  readonly valid: true;
  readonly entities: number;
  readonly rules: number;
  readonly warnings: readonly string[];
  /** For each query that overwrites its table. */
  readonly refresh: CheckResult['refresh'];
}

/** Refuses a plan that has problems, and compares any other with a deployment's tables and engines. */
export async function checkAgainst(
  deployment: Deployment,
  { plan, problems, warnings, refresh }: CheckResult & { readonly plan: Plan },
  params: GivenParams,
): Promise<CheckReport> {
  if (problems.length > 0) throw refusal(`pipeline ${plan.name}`, problems);
  return {
    pipeline: plan.name,
    stage: plan.stage,
    valid: true,
    entities: plan.entities.length,
    rules: plan.entities.flatMap(({ rules, tableRules }) => [...rules, ...tableRules]).length,
    warnings: [...warnings, ...(await missingBackups(() => deployment.ledger, plan))],
    refresh,
    ...(await compareWithLake(deployment.lake, plan, bindParams(plan, params))),
  };
}
