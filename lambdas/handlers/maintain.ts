import type { Services } from '../run/services.ts';
import { maintainAll } from '../worker/maintain-all.ts';
import type { WorkerPool } from '../worker/pool.ts';
import { type TaskHandler, taskHandler } from './task-handler.ts';

/** Called on the maintenance schedule. */
export function maintainHandler(
  services: Services,
  pool: WorkerPool,
): TaskHandler<{ retentionHours: number }, void> {
  return taskHandler('Maintain', services, ({ retentionHours }, context) =>
    maintainAll(services, pool, retentionHours, Date.now() + context.getRemainingTimeInMillis()),
  );
}
