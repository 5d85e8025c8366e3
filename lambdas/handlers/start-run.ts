import type { StartedState, TaskEvent } from '../../pipeline/payloads.ts';
import type { AnnouncingServices } from '../run/services.ts';
import { startRun } from '../run/start-run.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function startRunHandler(
  services: AnnouncingServices,
): TaskHandler<TaskEvent<unknown>, StartedState> {
  return taskHandler('StartRun', services, ({ execution, state }) =>
    startRun(services, execution, state),
  );
}
