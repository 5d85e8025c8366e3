import { setTimeout as sleep } from 'node:timers/promises';
import { nativePolicyName } from '../../pipeline/backoff.ts';
import { lambdaError } from '../../pipeline/error-record.ts';
import { EntityTimeoutError, USE_AN_ENGINE } from '../../pipeline/errors.ts';
import {
  ATTEMPT_FAILED,
  type CaughtItem,
  type ProcessEvent,
  type WorkItem,
} from '../../pipeline/payloads.ts';
import type { PlanNode } from '../../pipeline/plan.ts';
import { requestedWaitSeconds } from '../../pipeline/retry-after.ts';
import type { StepFailure } from '../protocol/step.ts';
import {
  concludeAttempt,
  reachedLambdaCeiling,
  timedOut,
  unconfirmed,
} from './conclude-attempt.ts';
import { isPlaced, type PlacedEntity } from './engines/placement.ts';
import { superviseEntity } from './engines/supervise.ts';
import { EntityAttempts, type Next } from './entity-attempts.ts';
import { EVENTS, reserveEvents } from './history-budget.ts';
import { attemptDeadline, type Pass } from './pass.ts';
import type { Services, WorkerServices } from './services.ts';

// Time to kill the worker, fence the attempt and write the ledger before Lambda ends the call.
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
  const { entity, current } = attempts;
  const next = await withoutWorker(services, pass, attempts);
  if (next) return toItem(item, next);

  const worker = await services.acquireWorker();
  const startedAt = await attempts.begin().catch((error: unknown) => {
    worker.release();
    throw error;
  });
  const ownDeadline = attemptDeadline(pass, entity, startedAt);
  const deadline = Math.min(ownDeadline, callEndsAt - REPORTING_MS);
  const request = {
    entity: entity.key,
    run: pass.run,
    pass: pass.number,
    attempt: current,
    options: pass.options,
    deadline: Number.isFinite(deadline) ? deadline : undefined,
  };
  const answer = await worker.run(request, { deadline, log: attempts.log });
  const lateness = (): StepFailure =>
    deadline === ownDeadline ? timedOut(pass, entity, deadline) : reachedLambdaCeiling();
  const result = answer === 'timed out' ? lateness() : answer;
  if (result.outcome === 'more') {
    await attempts.countStep();
    return { ...item, attempt: current, next: 'more' };
  }

  // The retrier counts from the state's entry, so its waits are right only if that was in attempt 1.
  const retrierFits =
    retrier !== undefined && retrier === nativePolicyName(attempts.policy) && item.attempt === 1;
  const error = result.outcome === 'failed' ? result.error : undefined;
  const nativeWait =
    retrierFits &&
    error !== undefined &&
    requestedWaitSeconds(error) === 0 &&
    (await reserveEvents(services, pass, EVENTS.retry));
  const after = await concludeAttempt(attempts, result, nativeWait);
  if (after === 'settled' || !nativeWait) return toItem(item, after);
  throw Object.assign(new Error(`${entity.key}: ${error.name}`), { name: ATTEMPT_FAILED });
}

/** Handles the cases that need no worker. It gives undefined when a worker must run a step. */
async function withoutWorker(
  services: Services,
  pass: Pass,
  attempts: EntityAttempts,
): Promise<Next | undefined> {
  const { lastFailure, entity } = attempts;
  // The call that recorded this failure ended before it could record the outcome.
  if (lastFailure && attempts.isFinal(lastFailure)) return attempts.goOnAfter(lastFailure, false);
  if (await attempts.halted()) return 'settled';

  const placed = onEngine(pass, entity);
  const refusal =
    placed && (await attempts.hasBegun()) ? undefined : await attempts.circuitRefusal();
  if (refusal) {
    await attempts.begin();
    return attempts.fail({ ...unconfirmed(refusal), unconfirmed: false }, false);
  }
  return placed && superviseEntity(services, pass, attempts, placed);
}

function onEngine({ options }: Pass, entity: PlanNode): PlacedEntity | undefined {
  return isPlaced(entity) && !options.ignoreLabels ? entity : undefined;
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
  // If reading the engine's status fails, the engine may still be working, so check again later.
  const supervised =
    onEngine(pass, attempts.entity) && (await withoutWorker(services, pass, attempts));
  if (supervised) return toItem(item, supervised);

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

function caughtError(
  { Error: name, Cause: cause }: CaughtItem['caught'],
  timeoutSeconds: number,
): unknown {
  if (TIMEOUT_ERRORS.includes(name)) {
    return new EntityTimeoutError(
      `The worker gave no answer within ${timeoutSeconds} s (${name}).`,
      name === 'Sandbox.Timedout' ? { suggestion: USE_AN_ENGINE } : {},
    );
  }
  const error = lambdaError(name, cause);
  if (name !== 'Runtime.OutOfMemory') return error;
  return { ...error, message: `${error.message} Raise memorySize. ${USE_AN_ENGINE}` };
}
