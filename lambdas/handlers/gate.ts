import type { GateState, PlannedState, TaskEvent } from '../../pipeline/payloads.ts';
import { openPass } from '../run/pass.ts';
import { gate } from '../run/report.ts';
import type { Services } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function gateHandler(services: Services): TaskHandler<TaskEvent<PlannedState>, GateState> {
  return taskHandler('Gate', services, async ({ execution, state }) => {
    const pass = await openPass(services, execution, state.runId);
    return gate(pass, state);
  });
}
