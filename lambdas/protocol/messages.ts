import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { LogEntry } from '../../pipeline/log.ts';

export type ToChild =
  | { readonly type: 'start'; readonly folder: string; readonly parent: number }
  | {
      readonly type: 'call';
      readonly method: string;
      readonly request: unknown;
      readonly setup: unknown;
    }
  | { readonly type: 'abort' }
  | { readonly type: 'secret noted' };

export type FromChild =
  | { readonly type: 'ready' }
  | { readonly type: 'log'; readonly entry: LogEntry }
  /** To be kept out of whatever the process prints. The child waits for the answer. */
  | { readonly type: 'secret'; readonly value: string }
  | { readonly type: 'result'; readonly value: unknown }
  /** The call threw, or something outside it did. The child is of no further use. */
  | { readonly type: 'threw'; readonly error: ErrorRecord };
