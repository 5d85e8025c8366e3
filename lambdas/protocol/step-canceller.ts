import type { Log } from '../../pipeline/log.ts';
import type { PlanNode } from '../../pipeline/plan.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { Lakes } from './lakes.ts';
import type { SparkLauncher } from './spark-launcher.ts';
import type { StepRequest } from './step.ts';

export interface CancelWorld extends Lakes {
  readonly ledger: Ledger;
  /** Present where Spark jobs can be cancelled. */
  readonly spark?: SparkLauncher;
}

export type CancelledAttempt = Pick<StepRequest, 'run' | 'pass' | 'entity' | 'attempt'>;

/**
 * The light half of a step executor: it stops work that would outlive the worker, such as a Spark
 * job. An implementation must not load DuckDB.
 */
export interface StepCanceller {
  appliesTo(node: PlanNode): boolean;
  /** Logs a failure and does not throw, so that the attempt can still be recorded. */
  cancel(world: CancelWorld, attempt: CancelledAttempt, why: string, log: Log): Promise<void>;
}
