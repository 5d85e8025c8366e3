import { toErrorRecord, truncate } from '../../../pipeline/error-record.ts';
import { AmbiguousEffectError, isPermanent } from '../../../pipeline/errors.ts';
import type { EffectStatus } from '../../../pipeline/summary.ts';
import type { BusinessResult } from '../../../pipeline/task-definition.ts';
import type { EffectOutcome } from './effect-records.ts';

// After these errors the request may have arrived. That is not so for a connection that was refused
// or never made.
const UNANSWERED = [
  AmbiguousEffectError.name,
  'TimeoutError',
  'AbortError',
  'ECONNRESET',
  'ECONNABORTED',
  'ETIMEDOUT',
  'EPIPE',
  'UND_ERR_SOCKET',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
];
const MAX_CAUSES = 8;

/** Makes one call, and says what is known of it afterwards. */
export async function callEffect(
  perform: () => unknown,
  signal: AbortSignal,
): Promise<{ outcome: EffectOutcome; thrown?: unknown }> {
  try {
    const { result, detail } = Object(await perform()) as Partial<BusinessResult>;
    const at = new Date().toISOString();
    if (typeof result !== 'string') return { outcome: { status: 'succeeded', at } };
    return {
      outcome: {
        status: 'business-result',
        result: truncate(result, 200),
        detail: detail && truncate(String(detail), 1000),
        at,
      },
    };
  } catch (thrown) {
    const { name, message } = toErrorRecord(thrown);
    const error = { name, message: truncate(message, 1000) };
    return {
      outcome: {
        status: signal.aborted ? 'ambiguous' : statusOf(thrown),
        error,
        at: new Date().toISOString(),
      },
      thrown,
    };
  }
}

function statusOf(thrown: unknown): EffectStatus {
  if (isPermanent(thrown)) return 'failed';
  let error = thrown as NodeJS.ErrnoException | undefined;
  for (let depth = 0; error && depth < MAX_CAUSES; depth++, error = error.cause as typeof error) {
    if (UNANSWERED.includes(error.name) || UNANSWERED.includes(error.code ?? ''))
      return 'ambiguous';
  }
  return 'failed-retryable';
}
