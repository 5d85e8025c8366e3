import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { LogEntry } from '../../pipeline/log.ts';

export type ToChild =
  | {
      readonly type: 'call';
      readonly method: string;
      readonly request: unknown;
      readonly setup: unknown;
    }
  | { readonly type: 'abort' };

export type FromChild =
  | { readonly type: 'ready' }
  | { readonly type: 'log'; readonly entry: LogEntry }
  | { readonly type: 'result'; readonly value: unknown }
  /** The call threw, or something outside it did. The child is of no further use. */
  | { readonly type: 'threw'; readonly error: ErrorRecord };
