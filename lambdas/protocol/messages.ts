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
  /** A secret to redact from the child's output. The child waits until the parent confirms. */
  | { readonly type: 'secret'; readonly value: string }
  | { readonly type: 'result'; readonly value: unknown }
  /** The call threw, or the child had an uncaught exception. The parent then kills it. */
  | { readonly type: 'threw'; readonly error: ErrorRecord };
