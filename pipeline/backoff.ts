export interface RetryPolicy {
  /** All attempts, the first included. */
  readonly attempts: number;
  readonly baseWaitSeconds: number;
  readonly maxWaitSeconds?: number;
  /** Draws each wait at random between zero and its full length. */
  readonly jitter?: boolean;
}

export const DEFAULT_RETRY: RetryPolicy = { attempts: 1, baseWaitSeconds: 30 };
export const BACKOFF_RATE = 2;
/** Doubling would soon outgrow a timer, so every wait ends after a day. */
export const LONGEST_WAIT_SECONDS = 86_400;

/** The wait after the given attempt has failed, before any jitter. */
export function backoffSeconds(policy: RetryPolicy, failedAttempt: number): number {
  const wait = policy.baseWaitSeconds * BACKOFF_RATE ** (failedAttempt - 1);
  return Math.min(wait, policy.maxWaitSeconds ?? LONGEST_WAIT_SECONDS);
}

export function drawWaitSeconds(policy: RetryPolicy, failedAttempt: number): number {
  return backoffSeconds(policy, failedAttempt) * (policy.jitter ? Math.random() : 1);
}

/**
 * Names a policy that a Step Functions retrier can express: one that retries, in whole seconds.
 * Every other policy waits in the machine's Wait state.
 */
export function nativePolicyName(policy: RetryPolicy): string | undefined {
  const { attempts, baseWaitSeconds, maxWaitSeconds, jitter } = policy;
  const waits = [baseWaitSeconds, maxWaitSeconds ?? LONGEST_WAIT_SECONDS];
  if (attempts === 1 || !waits.every((wait) => Number.isInteger(wait) && wait > 0)) {
    return undefined;
  }
  const cap = maxWaitSeconds === undefined ? '' : `-max${maxWaitSeconds}s`;
  return `${attempts}x${baseWaitSeconds}s${cap}${jitter ? '-jitter' : ''}`;
}
