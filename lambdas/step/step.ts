// What the Process handler and the process that does its work say to each other.
import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import type { PassOptions } from '../../pipeline/run-options.ts';
import type { AttemptFailure, LoadReport, RunRecord } from '../ledger/records.ts';

export interface StepRequest {
  readonly entity: EntityKey;
  readonly run: RunRecord;
  readonly pass: number;
  readonly attempt: number;
  readonly options: PassOptions;
}

export interface StepFailure {
  readonly outcome: 'failed';
  readonly error: ErrorRecord;
  readonly permanent: boolean;
  /** Whether a commit of this attempt may yet land. */
  readonly unconfirmed: boolean;
  readonly refused?: AttemptFailure['refused'];
}

export type StepResult =
  | StepFailure
  /** A step was committed, and input is left. */
  | { readonly outcome: 'more' }
  /** The attempt was given up, and someone else has reported that. */
  | { readonly outcome: 'abandoned' }
  | { readonly outcome: 'done' | 'superseded'; readonly report: LoadReport };
