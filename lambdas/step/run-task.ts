import { bindParams } from '../../pipeline/params.ts';
import type { TaskPlan } from '../../pipeline/plan.ts';
import { hasMarks } from '../lake/sensitivity.ts';
import { withholdInTask } from '../lineage/withhold.ts';
import type { StepControls, StepRequest, StepResult, StepWorld } from '../protocol/step.ts';
import { codeContext } from '../sources/code-context.ts';
import { Workspace } from '../sql/workspace.ts';
import { bindViewsOf } from './bind-views.ts';
import { inputsOfStep } from './step-inputs.ts';
import type { StepTrace } from './step-trace.ts';
import type { TaskKind } from './task-kind.ts';

export function runTask(
  kind: TaskKind,
  task: TaskPlan,
  request: StepRequest,
  world: StepWorld,
  controls: StepControls,
  trace: StepTrace,
): Promise<StepResult> {
  const { plan } = world;
  const { run } = request;
  const { log } = controls;
  const bindings = bindParams(plan, run.params);
  return Workspace.use({ ...world.database, asOf: run.asOf, bindings }, async (workspace) => {
    trace.workspace = workspace;
    const context = {
      ...world,
      request,
      workspace,
      log,
      ledger: await world.ledger(),
      code: codeContext(request, world, controls, run.asOf),
      inputs: inputsOfStep(workspace, world, request, task, (message) =>
        log({ level: 'warn', message }),
      ),
    };
    // The tasks of health and handoffs run no SQL of the user's over a table.
    if (hasMarks(plan) || 'sql' in task || task.kind === 'export')
      await withholdInTask(context, task);
    await bindViewsOf(task, context);
    const result = await kind.run(context, task);
    const { bytesFetched } = workspace;
    return 'report' in result ? { ...result, report: { ...result.report, bytesFetched } } : result;
  });
}
