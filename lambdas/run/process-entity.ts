import { setTimeout as sleep } from 'node:timers/promises';
import { nativePolicyName } from '../../pipeline/backoff.ts';
import { lambdaError, toErrorRecord } from '../../pipeline/error-record.ts';
import { EntityTimeoutError, RunTimeoutError, WorkerCrashError } from '../../pipeline/errors.ts';
import {
  ATTEMPT_FAILED,
  type CaughtItem,
  type ProcessEvent,
  type WorkItem,
} from '../../pipeline/payloads.ts';
import { requestedWaitSeconds } from '../../pipeline/retry-after.ts';
import type { StepFailure } from '../step/step.ts';
import { EntityAttempts, type Next } from './entity-attempts.ts';
import { deadlineOf, type Pass, timeoutMinutesOf } from './pass.ts';
import type { Services, WorkerServices } from './services.ts';

// Time to kill the worker, bar the attempt and write the ledger before Lambda ends the call.
const REPORTING_MS = 20_000;
const TIMEOUT_ERRORS = ['States.Timeout', 'Sandbox.Timedout'];

/** Runs one step of an entity, and says what the machine should do next. */
export async function processEntity(
  services: WorkerServices,
  pass: Pass,
  { state: item, retrier }: ProcessEvent,
  callEndsAt: number,
): Promise<WorkItem> {
  const attempts = await EntityAttempts.open(services, pass, item);
  if (!attempts) return toItem(item, 'settled');
  const { lastFailure, entity, current } = attempts;
  // The call that recorded this failure ended before it could record the outcome.
  if (lastFailure && attempts.isFinal(lastFailure))
    return toItem(item, await attempts.goOnAfter(lastFailure, false));
  if (await attempts.halted()) return toItem(item, 'settled');

  const refusal = await attempts.circuitRefusal();
  if (refusal) {
    await attempts.begin();
    return toItem(
      item,
      await attempts.fail({ ...unconfirmed(refusal), unconfirmed: false }, false),
    );
  }

  const worker = await services.acquireWorker();
  const timeoutMinutes = timeoutMinutesOf(pass, entity);
  const attemptEndsAt = await attempts.begin().then(
    (startedAt) => startedAt + timeoutMinutes * 60_000,
    (error: unknown) => {
      worker.release();
      throw error;
    },
  );
  const deadline = Math.min(attemptEndsAt, deadlineOf(pass), callEndsAt - REPORTING_MS);
  const request = {
    entity: entity.key,
    run: pass.run,
    pass: pass.number,
    attempt: current,
    options: pass.options,
  };
  const result = await worker.run(request, { deadline, log: attempts.log });

  // The retrier counts from the state's entry, so its waits are right only if that was in attempt 1.
  const retrierFits =
    retrier !== undefined && retrier === nativePolicyName(attempts.policy) && item.attempt === 1;
  const fail = async (failure: StepFailure): Promise<WorkItem> => {
    const nativeWait = retrierFits && requestedWaitSeconds(failure.error) === 0;
    const next = await attempts.fail(failure, nativeWait);
    if (next === 'settled' || !nativeWait) return toItem(item, next);
    throw Object.assign(new Error(`${entity.key}: ${failure.error.name}`), {
      name: ATTEMPT_FAILED,
    });
  };

  if (result === 'timed out' && deadline === deadlineOf(pass))
    return fail(unconfirmed(runTimeoutError()));
  if (result === 'timed out')
    return fail(unconfirmed(timeoutError(deadline === attemptEndsAt ? timeoutMinutes : undefined)));
  switch (result.outcome) {
    case 'more':
      await attempts.countStep();
      return { ...item, attempt: current, next: 'more' };
    case 'done':
      return toItem(item, await attempts.succeed(result.report));
    case 'superseded':
    case 'listed':
      return toItem(item, await attempts.skip(result.outcome, result.report));
    case 'abandoned':
      return fail(
        unconfirmed(new WorkerCrashError('The attempt was given up while it was still running.')),
      );
    case 'failed':
      return fail(result);
  }
}

/** Takes over when a Process call itself failed, as when its Lambda timed out or ran out of memory. */
export async function settleEntity(
  services: Services,
  pass: Pass,
  { caught, ...item }: CaughtItem,
): Promise<WorkItem> {
  const attempts = await EntityAttempts.open(services, pass, item);
  if (!attempts) return toItem(item, 'settled');

  const { lastFailure } = attempts;
  const recordedByThatCall =
    lastFailure && lastFailure.attempt >= item.attempt && !(await attempts.hasBegun());
  if (lastFailure && (recordedByThatCall || attempts.isFinal(lastFailure))) {
    return toItem(item, await attempts.goOnAfter(lastFailure, false));
  }
  await attempts.begin();
  return toItem(
    item,
    await attempts.fail(unconfirmed(caughtError(caught, item.timeoutSeconds)), false),
  );
}

async function toItem(item: WorkItem, next: Next): Promise<WorkItem> {
  if (next === 'settled') return { ...item, next: 'done' };
  // A Wait state counts in whole seconds.
  await sleep((next.waitSeconds % 1) * 1000);
  return {
    ...item,
    attempt: next.attempt,
    next: 'wait',
    waitSeconds: Math.floor(next.waitSeconds),
  };
}

function unconfirmed(error: unknown): StepFailure {
  return { outcome: 'failed', error: toErrorRecord(error), permanent: false, unconfirmed: true };
}

function runTimeoutError(): RunTimeoutError {
  return new RunTimeoutError('The run reached its deadline, and the attempt was stopped.', {
    suggestion: 'Resume the run. If it needs longer, raise runTimeoutMinutes.',
  });
}

function timeoutError(timeoutMinutes: number | undefined): EntityTimeoutError {
  if (timeoutMinutes === undefined) {
    return new EntityTimeoutError(
      'One step ran into the 15 minutes at which Lambda ends a call, and was stopped.',
      {
        suggestion:
          "Lower the entity's step limits, make it incremental, or give the worker more memory.",
      },
    );
  }
  return new EntityTimeoutError(
    `The attempt ran past its timeout of ${timeoutMinutes} minutes, and was stopped.`,
    {
      suggestion: 'If it needs longer, raise timeoutMinutes or entityTimeoutMinutes.',
      context: { timeoutMinutes },
    },
  );
}

function caughtError(
  { Error: name, Cause: cause }: CaughtItem['caught'],
  timeoutSeconds: number,
): unknown {
  if (TIMEOUT_ERRORS.includes(name)) {
    return new EntityTimeoutError(
      `The worker gave no answer within ${timeoutSeconds} s (${name}).`,
    );
  }
  return lambdaError(name, cause);
}
