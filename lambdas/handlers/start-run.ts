import type { RunState, TaskEvent } from '../../pipeline/payloads.ts';
import type { Services } from '../run/services.ts';
import { startRun } from '../run/start-run.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function startRunHandler(services: Services): TaskHandler<TaskEvent<unknown>, RunState> {
  return taskHandler('StartRun', services, ({ execution, state }) =>
    startRun(services, execution, state),
  );
}
