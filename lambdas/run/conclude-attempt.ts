import { toErrorRecord } from '../../pipeline/error-record.ts';
import {
  EntityTimeoutError,
  RunTimeoutError,
  USE_AN_ENGINE,
  WorkerCrashError,
} from '../../pipeline/errors.ts';
import type { NodePlan } from '../../pipeline/plan.ts';
import type { StepFailure, StepResult } from '../protocol/step.ts';
import type { EntityAttempts, Next } from './entity-attempts.ts';
import { deadlineOf, type Pass, timeoutMinutesOf } from './pass.ts';

/** Records how an attempt ended, and says what follows. */
export function concludeAttempt(
  attempts: EntityAttempts,
  result: Exclude<StepResult, { outcome: 'more' }>,
  nativeWait: boolean = false,
): Promise<Next> {
  switch (result.outcome) {
    case 'done':
      return attempts.succeed(result.report);
    case 'superseded':
    case 'listed':
      return attempts.skip(result.outcome, result.report);
    case 'abandoned':
      return attempts.fail(
        unconfirmed(new WorkerCrashError('The attempt was given up while it was still running.')),
        nativeWait,
      );
    case 'failed':
      return attempts.fail(result, nativeWait);
  }
}

export function unconfirmed(error: unknown): StepFailure {
  return { outcome: 'failed', error: toErrorRecord(error), permanent: false, unconfirmed: true };
}

/** The failure of an attempt that reached its own deadline or the run's. */
export function timedOut(
  pass: Pass,
  entity: NodePlan,
  deadline: number,
  doing?: string,
): StepFailure {
  const stopped = doing ? `while ${doing}` : 'and was stopped';
  if (deadline === deadlineOf(pass))
    return unconfirmed(
      new RunTimeoutError(
        `The run reached its deadline, ${doing ? stopped : 'and the attempt was stopped'}.`,
        { suggestion: 'Resume the run. If it needs longer, raise runTimeoutMinutes.' },
      ),
    );
  const timeoutMinutes = timeoutMinutesOf(pass, entity);
  return unconfirmed(
    new EntityTimeoutError(
      `The attempt ran past its timeout of ${timeoutMinutes} minutes, ${stopped}.`,
      {
        suggestion: 'If it needs longer, raise timeoutMinutes or entityTimeoutMinutes.',
        context: { timeoutMinutes },
      },
    ),
  );
}

export function reachedLambdaCeiling(): StepFailure {
  return unconfirmed(
    new EntityTimeoutError(
      'One step ran into the 15 minutes at which Lambda ends a call, and was stopped.',
      {
        suggestion: `Lower the entity's step limits, or make it incremental. ${USE_AN_ENGINE}`,
      },
    ),
  );
}
