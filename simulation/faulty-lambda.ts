// Stands where Lambda does. Each invocation gets the real handler, and a view of the world that can fail.
import type { CallContext } from '../lambdas/handlers/task-handler.ts';
import type { StepResult } from '../lambdas/protocol/step.ts';
import type { StepWorker } from '../lambdas/run/services.ts';
import { type AllServices, handlersFor } from '../local/handlers.ts';
import type { Handlers } from '../local/interpreter.ts';
import { toErrorRecord } from '../pipeline/error-record.ts';
import { WorkerCrashError } from '../pipeline/errors.ts';
import { HANDLER_NAMES, type HandlerName } from '../pipeline/payloads.ts';
import { type Guard, guardLedger, guardStore } from './guards.ts';
import type { Actor, Saboteur } from './saboteur.ts';

/** Runs a step in this process, with all that it touches behind the guard. */
export type GuardedStep = (guard: Guard) => StepWorker['run'];

export function faultyHandlers(
  services: AllServices,
  saboteur: Saboteur,
  step: GuardedStep,
): Handlers {
  function invoke(name: HandlerName, event: never, context: CallContext): Promise<unknown> {
    const { promise: answer, resolve, reject } = Promise.withResolvers<unknown>();
    const lambda: Actor = {
      giveUp: () => reject(lambdaError('Sandbox.Timedout')),
      duplicate: () => invoke(name, event, context).catch(() => {}),
    };
    const guard = saboteur.guard(lambda);
    const handler = handlersFor({
      ...services,
      ledger: guardLedger(services.ledger, guard),
      lake: guardStore(services.lake, guard),
      acquireWorker: async () => workerIn(lambda),
    })[name];
    return saboteur.schedule(lambda, () => {
      saboteur
        .track(lambda, handler(event, context))
        .finally(() => lambda.dead && Promise.reject(lambdaError('Runtime.ExitError')))
        .then(resolve, reject);
      return answer;
    });
  }

  function workerIn(lambda: Actor): StepWorker {
    const run: StepWorker['run'] = (request, controls) =>
      new Promise((resolve, reject) => {
        const worker: Actor = {
          parent: lambda,
          giveUp: () => resolve('timed out'),
          duplicate: lambda.duplicate,
        };
        saboteur
          .track(worker, step(saboteur.guard(worker))(request, controls))
          .then((result) => resolve(worker.dead ? crashed() : result), reject);
      });
    return {
      release: () => {},
      run: async (request, controls) => {
        const result = await run(request, controls);
        if (result !== 'timed out' && result.outcome !== 'failed') await saboteur.wake('commit');
        return result;
      },
    };
  }

  return Object.fromEntries(
    HANDLER_NAMES.map((name) => [
      name,
      (event: never, context: CallContext) => invoke(name, event, context),
    ]),
  ) as Handlers;
}

function lambdaError(name: string): Error {
  return Object.assign(new Error('The simulation ended this invocation.'), { name });
}

function crashed(): StepResult {
  const error = toErrorRecord(new WorkerCrashError('The simulation ended this process.'));
  return { outcome: 'failed', error, permanent: false, unconfirmed: true };
}
