import type { NodeKey } from '../../pipeline/names.ts';
import type { TaskPlan } from '../../pipeline/plan.ts';
import type { TaskReport } from '../../pipeline/summary.ts';
import type { Ledger } from '../ledger/ledger.ts';

/**
 * The light half of a kind of task: what a handler can learn from the ledger without a worker.
 * An implementation must not load DuckDB.
 */
export interface TaskInspector {
  /** What a run has done for the task, for an attempt that ended without a report. */
  inspect?(ledger: Ledger, task: NodeKey, runId: string): Promise<TaskReport>;
  /** When the task asks to be run again without a trigger, if it does. */
  nextPollAt?(ledger: Ledger): Promise<string | undefined>;
}

export type TaskInspectors = Readonly<Partial<Record<TaskPlan['kind'], TaskInspector>>>;
