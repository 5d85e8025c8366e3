import type { ProcessEvent, WorkItem } from '../../pipeline/payloads.ts';
import { withinHistory } from '../run/history-budget.ts';
import { openPass } from '../run/pass.ts';
import { processEntity } from '../run/process-entity.ts';
import type { WorkerServices } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function processHandler(services: WorkerServices): TaskHandler<ProcessEvent, WorkItem> {
  return taskHandler('Process', services, async (event, context) => {
    const callEndsAt = Date.now() + context.getRemainingTimeInMillis();
    const pass = await openPass(services, event.execution, event.state.runId);
    return withinHistory(services, pass, event.state, () =>
      processEntity(services, pass, event, callEndsAt),
    );
  });
}
