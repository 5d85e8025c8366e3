import type { CodeContext } from '../../pipeline/definition.ts';
import type { Log } from '../../pipeline/log.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { StepRequest, StepWorld } from '../protocol/step.ts';
import type { Inputs } from '../sources/inputs.ts';
import type { Workspace } from '../sql/workspace.ts';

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
