import { nativePolicyName, type RetryPolicy } from '../pipeline/backoff.ts';
import type { Plan } from '../pipeline/plan.ts';
import { feedsOf, planNodes } from '../pipeline/plan.ts';

/** All that the machine knows of a pipeline. It grows with the retry policies, not the entities. */
export interface MachineShape {
  readonly maxConcurrency: number;
  /** Set when it has feeds, whose polls wait before they start. */
  readonly polls?: true;
  /** By `nativePolicyName`. */
  readonly policies: Readonly<Record<string, RetryPolicy>>;
}

export function machineShapeOf(plan: Plan): MachineShape {
  const named = planNodes(plan).flatMap(({ retry }) => {
    const name = nativePolicyName(retry);
    return name ? [[name, retry] as const] : [];
  });
  return {
    maxConcurrency: plan.maxConcurrency,
    ...(feedsOf(plan) && { polls: true }),
    policies: Object.fromEntries(named.sort(([a], [b]) => a.localeCompare(b))),
  };
}
