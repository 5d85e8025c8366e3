import type { CaughtItem, TaskEvent, WorkItem } from '../../pipeline/payloads.ts';
import { withinHistory } from '../run/history-budget.ts';
import { openPass } from '../run/pass.ts';
import { settleEntity } from '../run/process-entity.ts';
import type { Services } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

export function settleHandler(services: Services): TaskHandler<TaskEvent<CaughtItem>, WorkItem> {
  return taskHandler('Settle', services, async ({ execution, state }) => {
    const pass = await openPass(services, execution, state.runId);
    return withinHistory(services, pass, state, () => settleEntity(services, pass, state));
  });
}
