import { type ErrorRecord, formatTrace, formatUserTrace } from './error-record.ts';

export interface LogEntry {
  readonly level: 'info' | 'warn' | 'error';
  readonly message: string;
  readonly runId?: string;
  readonly entity?: string;
  readonly attempt?: number;
  readonly waitSeconds?: number;
  readonly error?: ErrorRecord;
}

/** An entry as it is kept. */
export interface TimedLogEntry extends LogEntry {
  readonly time: string;
}

export type Log = (entry: LogEntry) => void;

/** With every stack frame. */
export function formatLogEntry(entry: LogEntry): string {
  return withTrace(entry, formatTrace);
}

/** With only the stack frames in the user's code. */
export function formatBriefLogEntry(entry: LogEntry): string {
  return withTrace(entry, formatUserTrace);
}

function withTrace({ entity, message, error }: LogEntry, traceOf: typeof formatTrace): string {
  const trace = error ? traceOf(error) : '';
  return `${entity ? `${entity}: ` : ''}${message}${trace ? `\n${trace}` : ''}`;
}

export const logToConsole: Log = (entry) => console.error(formatBriefLogEntry(entry));

export interface Attempt {
  readonly attempt: number;
  readonly attempts: number;
}

/** What follows a failed attempt: a wait, or the reason why there is no further attempt. */
export type AfterFailure =
  | { readonly waitSeconds: number; readonly atMost?: boolean }
  | { readonly stop: keyof typeof STOP_REASONS };

const STOP_REASONS = {
  exhausted: 'attempts exhausted',
  permanent: 'not retried, as another attempt cannot fix this error',
  breaker: 'not retried, as the breaker is open',
  deadline: "not retried, as the run's deadline would pass first",
} as const;

export function attemptSucceeded({ attempt, attempts }: Attempt): LogEntry {
  return { level: 'info', message: `succeeded on attempt ${attempt}/${attempts}`, attempt };
}

export function attemptFailed(
  { attempt, attempts }: Attempt,
  error: ErrorRecord,
  after: AfterFailure,
): LogEntry {
  const describe = (next: string): string =>
    `attempt ${attempt}/${attempts} failed (${next}): ${error.name}: ${error.message}`;
  if ('stop' in after) {
    return { level: 'error', message: describe(STOP_REASONS[after.stop]), attempt, error };
  }
  const waitSeconds = Number(after.waitSeconds.toFixed(3));
  const message = describe(`retrying in ${after.atMost ? 'up to ' : ''}${waitSeconds} s`);
  return { level: 'warn', message, attempt, waitSeconds, error };
}
