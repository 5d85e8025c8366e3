import type { PlanWaveInput, TaskEvent, WaveState } from '../../pipeline/payloads.ts';
import { openPass } from '../run/pass.ts';
import { planWave } from '../run/plan-wave.ts';
import type { Services } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function planWaveHandler(
  services: Services,
): TaskHandler<TaskEvent<PlanWaveInput>, WaveState> {
  return taskHandler('PlanWave', services, async ({ execution, state }) => {
    const pass = await openPass(services, execution, state.runId);
    // An earlier delivery of this call has already moved the pass to another execution.
    if (pass.executionId !== execution.Id)
      return {
        runId: state.runId,
        pass: pass.number,
        workLeft: false,
        items: [],
        continuedIn: pass.executionId,
      };
    return planWave(services, pass, state);
  });
}
