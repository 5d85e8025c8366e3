import { gateHandler } from '../lambdas/handlers/gate.ts';
import { planWaveHandler } from '../lambdas/handlers/plan-wave.ts';
import { processHandler } from '../lambdas/handlers/process.ts';
import { reportHandler } from '../lambdas/handlers/report.ts';
import { settleHandler } from '../lambdas/handlers/settle.ts';
import { startRunHandler } from '../lambdas/handlers/start-run.ts';
import type { AnnouncingServices, WorkerServices } from '../lambdas/run/services.ts';
import type { Handlers } from './interpreter.ts';

export type AllServices = WorkerServices & AnnouncingServices;

/** The same handlers that the Lambdas export. */
export function handlersFor(services: AllServices): Handlers {
  return {
    StartRun: startRunHandler(services),
    PlanWave: planWaveHandler(services),
    Process: processHandler(services),
    Settle: settleHandler(services),
    Report: reportHandler(services),
    Gate: gateHandler(services),
  };
}
