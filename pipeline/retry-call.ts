import { DEFAULT_RETRY, drawWaitSeconds, type RetryPolicy } from './backoff.ts';
import type { RetryOptions } from './definition.ts';
import { toErrorRecord } from './error-record.ts';
import { isPermanent } from './errors.ts';
import { attemptFailed, attemptSucceeded, type Log, logToConsole } from './log.ts';
import { requestedWaitSeconds } from './retry-after.ts';
import { validate } from './schema/validate.ts';
import { retrySchema } from './schema/values.ts';

type ErrorClass = abstract new (...args: never[]) => Error;

export interface RetryCallOptions extends RetryOptions {
  /**
   * Which errors to retry: a test, or a list of error classes.
   * @default every error but a `PermanentError`
   */
  readonly retryOn?: ((error: Error) => boolean) | readonly ErrorClass[];
  /** Names the call in the log. @default the function's name */
  readonly label?: string;
  /** Ends a wait, and prevents further attempts. */
  readonly signal?: AbortSignal;
  /** @default lines on standard error, which inside a pipeline join the run's log */
  readonly log?: Log;
}

/**
 * Calls a function with the backoff and logs of an entity, and rethrows its last error as it is.
 *
 * @example
 * const page = await retryCall(() => fetchPage(cursor), { attempts: 3, baseWaitSeconds: 2 });
 */
export async function retryCall<Result>(
  fn: () => Result | Promise<Result>,
  options: RetryCallOptions = {},
): Promise<Result> {
  const { retryOn, label = fn.name || 'call', signal, log = logToConsole, ...rest } = options;
  const policy = resolveRetry(validate(retrySchema, rest, `retryCall ${label}`));

  for (let attempt = 1; ; attempt++) {
    signal?.throwIfAborted();
    const position = { attempt, attempts: policy.attempts };
    try {
      const result = await fn();
      log({ ...attemptSucceeded(position), entity: label });
      return result;
    } catch (error) {
      if (signal?.aborted) throw error;
      const retryable = isRetryable(error, retryOn);
      const record = toErrorRecord(error);
      const after =
        retryable && attempt < policy.attempts
          ? {
              waitSeconds: Math.max(drawWaitSeconds(policy, attempt), requestedWaitSeconds(record)),
            }
          : ({ stop: retryable ? 'exhausted' : 'permanent' } as const);
      log({ ...attemptFailed(position, record, after), entity: label });
      if (after.waitSeconds === undefined) throw error;
      await wait(after.waitSeconds, signal);
    }
  }
}

/**
 * Wraps a function so that each call of it is retried.
 *
 * @example
 * const fetchPage = withRetry({ attempts: 3, baseWaitSeconds: 2 })(client.fetchPage);
 */
export function withRetry(options: RetryCallOptions = {}) {
  return <This, Args extends unknown[], Result>(
    fn: (this: This, ...args: Args) => Result | Promise<Result>,
  ) =>
    function (this: This, ...args: Args): Promise<Result> {
      return retryCall(() => fn.apply(this, args), { label: fn.name || 'call', ...options });
    };
}

/** Lays options over the default policy. Later ones win, field by field. */
export function resolveRetry(...layers: readonly (RetryOptions | undefined)[]): RetryPolicy {
  const given = layers.flatMap((layer) => Object.entries(layer ?? {}));
  const defined = given.filter(([, value]) => value !== undefined);
  return { ...DEFAULT_RETRY, ...Object.fromEntries(defined) };
}

function isRetryable(error: unknown, retryOn: RetryCallOptions['retryOn']): boolean {
  if (retryOn === undefined) return !isPermanent(error);
  if (typeof retryOn === 'function') return retryOn(error as Error);
  return retryOn.some((type) => error instanceof type);
}

// Built on the global timer, which users' fake timers replace, unlike node:timers/promises.
function wait(seconds: number, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve) => {
    const end = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, seconds * 1000);
    signal?.addEventListener('abort', end);
  });
}
