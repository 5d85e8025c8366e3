import { LONGEST_WAIT_SECONDS } from './backoff.ts';
import { type ErrorDetails, PipelineExecutionError } from './errors.ts';

export interface RetryAfterDetails extends ErrorDetails {
  /** Seconds, a time, or a `Retry-After` header as it came. Without one, the policy alone decides. */
  readonly retryAfter: number | string | Date | null | undefined;
}

/**
 * A failure after which the next attempt waits at least as long as the other side asked.
 *
 * @example
 * throw new RetryAfterError('Throttled.', { retryAfter: response.headers.get('retry-after') });
 */
export class RetryAfterError extends PipelineExecutionError {
  readonly retryAfterSeconds: number | undefined;

  constructor(problem: string, { retryAfter, ...details }: RetryAfterDetails) {
    super(problem, details);
    this.retryAfterSeconds = toSeconds(retryAfter);
  }
}

function toSeconds(retryAfter: RetryAfterDetails['retryAfter']): number | undefined {
  if (retryAfter === null || retryAfter === undefined) return undefined;
  const isSeconds = typeof retryAfter === 'number' || /^\s*[\d.]+\s*$/.test(String(retryAfter));
  const seconds = isSeconds
    ? Number(retryAfter)
    : (Number(new Date(retryAfter)) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, seconds);
}

/** The wait that an error, or one of its causes, asks for. Any error can, with `retryAfterSeconds`. */
export function requestedWaitSeconds(error: {
  retryAfterSeconds?: number;
  cause?: object;
}): number {
  const own = Math.min(error.retryAfterSeconds ?? 0, LONGEST_WAIT_SECONDS);
  return Math.max(own, error.cause ? requestedWaitSeconds(error.cause) : 0);
}
