import type { RunState, TaskEvent, WaveState } from '../../pipeline/payloads.ts';
import { openPass } from '../run/pass.ts';
import { planWave } from '../run/plan-wave.ts';
import type { Services } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function planWaveHandler(services: Services): TaskHandler<TaskEvent<RunState>, WaveState> {
  return taskHandler('PlanWave', services, async ({ execution, state }) => {
    const pass = await openPass(services, execution, state.runId);
    return planWave(services, pass);
  });
}
