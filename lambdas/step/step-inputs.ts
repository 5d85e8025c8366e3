import type { PlanNode } from '../../pipeline/plan.ts';
import { entityOf } from '../../pipeline/plan.ts';
import { openInput } from '../lake/lakes.ts';
import type { StepRequest, StepWorld } from '../protocol/step.ts';
import { DeferredInputs } from '../sources/deferred-inputs.ts';
import { Inputs } from '../sources/inputs.ts';
import type { Workspace } from '../sql/workspace.ts';

/** The tables that a step of an entity or a task reads, also in validate mode and in a deferred run. */
export function inputsOfStep(
  workspace: Workspace,
  world: StepWorld,
  { run, pass }: StepRequest,
  reader: PlanNode,
  warn: (message: string) => void,
): Inputs {
  const { plan } = world;
  return new Inputs(
    workspace,
    plan,
    reader,
    (input) => openInput(world, run, pass, entityOf(plan, input)),
    warn,
    DeferredInputs.of(world, run, reader),
  );
}
