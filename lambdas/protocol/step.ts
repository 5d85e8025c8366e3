// What the Process handler and the process that does its work say to each other.

import type { PipelineDefinition } from '../../pipeline/definition.ts';
import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { Notice } from '../../pipeline/health.ts';
import type { Log } from '../../pipeline/log.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import type { Plan } from '../../pipeline/plan.ts';
import type { PassOptions } from '../../pipeline/run-options.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { AttemptFailure, LoadReport, RunRecord } from '../ledger/records.ts';
import type { ExportFiles } from '../store/export-files.ts';
import type { ObjectStore } from '../store/object-store.ts';
import type { DatabaseOptions } from './database-options.ts';
import type { Lakes } from './lakes.ts';
import type { Peers } from './peers.ts';
import type { SparkLauncher } from './spark-launcher.ts';

export interface StepRequest {
  readonly entity: NodeKey;
  readonly run: RunRecord;
  readonly pass: number;
  readonly attempt: number;
  readonly options: PassOptions;
  /** How many other engines have worked on this attempt before this one. */
  readonly turn?: number;
  /** When the attempt is out of time, in milliseconds. */
  readonly deadline?: number;
}

/** Whether effects and exports to functions only say what they would do. */
export function onlyLists({ options, run }: StepRequest): boolean {
  return options.performEffects === false || run.mode === 'validate';
}

export interface StepFailure {
  readonly outcome: 'failed';
  readonly error: ErrorRecord;
  readonly permanent: boolean;
  /** Whether a commit of this attempt may yet land. */
  readonly unconfirmed: boolean;
  readonly refused?: AttemptFailure['refused'];
  readonly bytesFetched?: AttemptFailure['bytesFetched'];
}

export type StepResult =
  | StepFailure
  /** A step was committed, and input is left. */
  | { readonly outcome: 'more' }
  /** The attempt was fenced off, and whoever did that has recorded its failure. */
  | { readonly outcome: 'abandoned' }
  | { readonly outcome: 'done' | 'superseded' | 'listed'; readonly report: LoadReport };

/** All that a step touches. Lambda points it at S3, and a local run at a folder. */
export interface StepWorld extends Lakes {
  readonly plan: Plan;
  readonly definition: () => Promise<PipelineDefinition>;
  readonly landing: ObjectStore;
  /** Absent on AWS when the pipeline exports no file. */
  readonly exportFiles?: ExportFiles;
  readonly database: DatabaseOptions;
  readonly readSecret: SecretReader;
  /** Opened on first use, as most steps need none. */
  readonly ledger: () => Promise<Ledger>;
  readonly peers: Peers;
  readonly spark?: SparkLauncher;
  /** Sends a notice about health. If it is absent, notices go only to the log. */
  readonly notify?: (notice: Notice) => Promise<void>;
  /** Rows that stand in for the sources of some bronze entities. */
  readonly givenRows?: Readonly<Record<string, readonly object[]>>;
}

/** The part of a step's world that depends on where the pipeline is deployed. */
export type Places = Pick<
  StepWorld,
  | 'lake'
  | 'scratch'
  | 'landing'
  | 'exportFiles'
  | 'ledger'
  | 'peers'
  | 'notify'
  | 'spark'
  | 'deferredLake'
>;

export interface StepControls {
  readonly log: Log;
  readonly signal: AbortSignal;
  /** Tells the parent process to redact a secret from this process's output. */
  readonly onSecret?: (value: string) => Promise<void>;
}

export type SecretReader = (name: string) => Promise<string>;
