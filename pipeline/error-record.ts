import { inspect } from 'node:util';
import { PipelineConfigurationError, RunInProgressError } from './errors.ts';
import { redact } from './redaction.ts';
import { userFrames } from './user-frames.ts';

/** An error as plain JSON, for logs, the ledger and the summary. */
export interface ErrorRecord {
  readonly name: string;
  readonly message: string;
  readonly stack: string;
  readonly cause?: ErrorRecord;
  readonly retryAfterSeconds?: number;
}

// Together these keep a record far below DynamoDB's 400 KB, and end a cycle of causes.
const MAX_TEXT_LENGTH = 8000;
const MAX_CAUSES = 4;

/** Secrets go first, because the part of one that a cut left could not be recognised later. */
export function truncate(whole: string, maxLength: number): string {
  const text = redact(whole);
  return text.length > maxLength ? `${text.slice(0, maxLength - 1).toWellFormed()}…` : text;
}

export function toErrorRecord(thrown: unknown, causesLeft: number = MAX_CAUSES): ErrorRecord {
  const error: Partial<AggregateError> & { retryAfterSeconds?: unknown } =
    thrown instanceof Object ? thrown : {};
  const fallback = (): string => (typeof thrown === 'string' ? thrown : inspect(thrown));
  // A refused connection is an AggregateError with no message and no cause of its own.
  const cause: unknown = error.cause ?? error.errors?.[0];
  return {
    name: truncate(String(error.name ?? 'Error'), 200),
    message: truncate(String(error.message ?? fallback()), MAX_TEXT_LENGTH),
    stack: truncate(String(error.stack ?? ''), MAX_TEXT_LENGTH),
    ...(Number(error.retryAfterSeconds) > 0 && {
      retryAfterSeconds: Number(error.retryAfterSeconds),
    }),
    ...(cause !== undefined && causesLeft > 0 && { cause: toErrorRecord(cause, causesLeft - 1) }),
  };
}

/** The stack frames of an error, followed by each of its causes in full. */
export function formatTrace(error: ErrorRecord): string {
  const lines = framesOf(error);
  if (error.cause) {
    lines.push(`Caused by ${error.cause.name}: ${error.cause.message}`, formatTrace(error.cause));
  }
  return lines.filter(Boolean).join('\n');
}

/** As `formatTrace`, with only the frames in the user's code, and nothing that was said already. */
export function formatUserTrace(error: ErrorRecord): string {
  const lines: string[] = [];
  let said = '';
  for (let link: ErrorRecord | undefined = error; link; link = link.cause) {
    if (link !== error && !said.includes(link.message))
      lines.push(`Caused by ${link.name}: ${link.message}`);
    lines.push(...userFrames(framesOf(link)).filter((frame) => !lines.includes(frame)));
    said += `${link.message}\n`;
  }
  return lines.join('\n');
}

function framesOf({ stack }: ErrorRecord): string[] {
  return stack.split('\n').filter((line) => /^\s+at /.test(line));
}

export function messageOf(thrown: unknown): string {
  return toErrorRecord(thrown, 0).message;
}

const REVIVED = [PipelineConfigurationError, RunInProgressError];

/** An error that crossed from another process. Those that callers tell apart get their class back. */
export function toError({
  name,
  message,
  stack,
}: Omit<ErrorRecord, 'stack'> & { stack?: string }): Error {
  const Type = REVIVED.find((type) => type.name === name) ?? Error;
  return Object.assign(new Type(message), { name }, stack && { stack });
}

/** An error as Step Functions reports it. A Lambda's cause is JSON text; others are prose, or missing. */
export function lambdaError(name: string, cause: string | null | undefined): ErrorRecord {
  try {
    const { errorMessage, trace = [] } = JSON.parse(cause ?? '') as {
      errorMessage?: string;
      trace?: string[];
    };
    return toErrorRecord({ name, message: errorMessage ?? cause, stack: trace.join('\n') });
  } catch {
    return toErrorRecord({ name, message: cause || 'Step Functions gave no cause.' });
  }
}
