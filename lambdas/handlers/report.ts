import type { PlannedState, TaskEvent } from '../../pipeline/payloads.ts';
import { openPass } from '../run/pass.ts';
import { reportPass } from '../run/report.ts';
import type { AnnouncingServices } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function reportHandler(
  services: AnnouncingServices,
): TaskHandler<TaskEvent<PlannedState>, PlannedState> {
  return taskHandler('Report', services, async ({ execution, state }) => {
    const pass = await openPass(services, execution, state.runId);
    return reportPass(services, pass, state);
  });
}
