import type { CodeContext } from '../../pipeline/definition.ts';
import type { Log } from '../../pipeline/log.ts';
import type { TaskPlan } from '../../pipeline/plan.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { StepRequest, StepResult, StepWorld } from '../protocol/step.ts';
import type { Shapes } from '../sources/declared-shape.ts';
import type { Inputs } from '../sources/inputs.ts';
import type { Workspace } from '../sql/workspace.ts';

/** The part of a kind of task that needs DuckDB, and so runs in the worker. */
export interface TaskKind<Task extends TaskPlan = TaskPlan> {
  run(context: TaskContext, task: Task): Promise<StepResult>;
  /** Binds the task's SQL against empty tables, for `steplake check`. */
  check?(context: CheckContext, task: Task): Promise<void>;
}

/** What the step of a task is given. */
export interface TaskContext
  extends Pick<StepWorld, 'plan' | 'lake' | 'peers' | 'definition' | 'notify'> {
  readonly request: StepRequest;
  readonly ledger: Ledger;
  readonly workspace: Workspace;
  readonly inputs: Inputs;
  readonly code: CodeContext;
  readonly log: Log;
}

export interface CheckContext {
  readonly workspace: Workspace;
  /** The columns of each entity that could be bound. */
  readonly shapes: Shapes;
  /** Runs one check, and lists its failure as a problem of the task. */
  readonly note: (check: () => Promise<void>) => Promise<void>;
}
