import type { RetryPolicy } from '../../pipeline/backoff.ts';
import {
  type EntitySummary,
  isComplete,
  type RunStatus,
  type SkipReason,
  WAITING_TO_RETRY,
} from '../../pipeline/summary.ts';
import type { Status, Tone } from './model.ts';
import type { ReadPass } from './run-reader.ts';

const RUN_TONES: Record<RunStatus, Tone> = {
  succeeded: 'good',
  failed: 'bad',
  running: 'busy',
  aborted: 'warning',
};

const SKIPS: Record<SkipReason, string> = {
  checkpoint: 'done earlier',
  superseded: 'superseded',
  removed: 'removed',
  disabled: 'disabled',
  listed: 'listed, not performed',
  upstream: 'skipped',
  breaker: 'skipped',
  deadline: 'skipped',
  aborted: 'stopped',
};

export function runStatus(status: RunStatus): Status {
  return { tone: RUN_TONES[status], text: status };
}

/** Of one node in one pass. `retry` is the node's policy, if the pipeline still declares it. */
export function workStatus(work: EntitySummary, pass: ReadPass, retry?: RetryPolicy): Status {
  switch (work.status) {
    case 'pending':
      return { tone: 'busy', text: 'waiting for its turn' };
    case 'running': {
      const allowed = pass.record?.options.retryAttempts ?? retry?.attempts;
      const attempt = `attempt ${work.attempts}${allowed ? ` of ${allowed}` : ''}`;
      const state = work.cause === WAITING_TO_RETRY ? 'retrying' : 'running';
      return { tone: 'busy', text: work.error ? `${attempt}, ${state}` : state };
    }
    case 'skipped':
      return {
        tone: isComplete(work) ? 'neutral' : 'warning',
        text: SKIPS[work.reason ?? 'aborted'],
      };
    case 'failed':
      return { tone: 'bad', text: 'failed' };
    case 'succeeded':
      return work.warnings.length > 0
        ? { tone: 'warning', text: 'succeeded, with warnings' }
        : { tone: 'good', text: 'succeeded' };
  }
}
