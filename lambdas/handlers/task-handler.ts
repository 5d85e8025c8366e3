import middy from '@middy/core';
import { toErrorRecord } from '../../pipeline/error-record.ts';
import { ATTEMPT_FAILED } from '../../pipeline/payloads.ts';
import type { Services } from '../run/services.ts';

/** The part of Lambda's context that the handlers use. */
export interface CallContext {
  getRemainingTimeInMillis(): number;
}

export type TaskHandler<Event, Result> = (event: Event, context: CallContext) => Promise<Result>;

// Handlers throw these on purpose, and the run's log or the caller already reports them.
const EXPECTED = [
  ATTEMPT_FAILED,
  'PipelineIncomplete',
  'PipelineConfigurationError',
  'RunInProgressError',
];

/** Wraps a handler in what they all share. */
export function taskHandler<Event, Result>(
  name: string,
  { log }: Services,
  handle: TaskHandler<Event, Result>,
): TaskHandler<Event, Result> {
  // The worker keeps its own deadline, so middy's early timeout is off.
  const handler = middy<Event, Result>({ timeoutEarlyInMillis: 0 })
    .onError(({ error }) => {
      if (EXPECTED.includes(error?.name ?? '')) return;
      const record = toErrorRecord(error);
      log({
        level: 'error',
        message: `${name} failed: ${record.name}: ${record.message}`,
        error: record,
      });
    })
    .handler(handle);
  return handler as unknown as TaskHandler<Event, Result>;
}
