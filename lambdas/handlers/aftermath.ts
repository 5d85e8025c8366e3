import { type EndedExecution, handleAftermath } from '../run/notify/aftermath.ts';
import type { AnnouncingServices } from '../run/services.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

/** Called by EventBridge when an execution ends other than in success. */
export function aftermathHandler(
  services: AnnouncingServices,
): TaskHandler<{ detail: EndedExecution }, void> {
  return taskHandler('Aftermath', services, ({ detail }) => handleAftermath(services, detail));
}
