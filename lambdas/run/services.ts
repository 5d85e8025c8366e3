import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { Log } from '../../pipeline/log.ts';
import type { Plan } from '../../pipeline/plan.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { PassOwner, PassRecord } from '../ledger/records.ts';
import type { RunRecords } from '../ledger/run-records.ts';
import type { Lakes } from '../protocol/lakes.ts';
import type { SparkLauncher } from '../protocol/spark-launcher.ts';
import type { SecretReader, StepRequest, StepResult } from '../protocol/step.ts';
import type { StepCanceller } from '../protocol/step-canceller.ts';
import type { TaskInspectors } from '../protocol/task-inspector.ts';
import type { Outbox } from './notify/outbox.ts';

export interface ExecutionStatus {
  readonly status: 'RUNNING' | 'SUCCEEDED' | 'FAILED' | 'TIMED_OUT' | 'ABORTED';
  readonly redriveCount: number;
  readonly stoppedAt?: string;
  readonly error?: ErrorRecord;
}

/** What Step Functions, or its local stand-in, knows about executions. */
export interface Executions {
  describe(executionId: string): Promise<ExecutionStatus | undefined>;
  /** Starts one, unless that name has been used. Absent locally, where nothing triggers a run. */
  start?(name: string, input: object): Promise<void>;
}

export interface Continuer {
  /** Starts the execution that continues a pass, unless it exists already, and gives its id. */
  continueIn(name: string, input: object): Promise<string>;
}

/** The handlers' world. Lambda points it at AWS, and a local run at a folder. */
export interface Services extends Lakes {
  readonly plan: Plan;
  readonly ledger: Ledger;
  readonly executions: Executions & Continuer;
  /** How many history events an execution may reserve. Tests lower it. */
  readonly historyLimit?: number;
  readonly log: Log;
  /** Present where Spark jobs can be cancelled. */
  readonly spark?: SparkLauncher;
  readonly taskInspectors: TaskInspectors;
  readonly stepCancellers: readonly StepCanceller[];
  /** The longest that one call of a handler can last. */
  readonly maxCallSeconds: number;
}

/** Only the handlers that start and end a run send notifications. */
export interface AnnouncingServices extends Services {
  readonly outbox: Outbox;
  /** Reads the secret that holds the webhook's URL. Absent in a rehearsal, which tells nobody. */
  readonly readWebhook?: SecretReader;
}

export interface StepWorker {
  /** Stops the step at the deadline, or at the signal. Either way the worker is given up afterwards. */
  run(
    request: StepRequest,
    controls: { deadline: number; log: Log; signal?: AbortSignal },
  ): Promise<StepResult | 'timed out'>;
  /** Gives the worker up unused. */
  release(): void;
}

/** Only Process has workers, so only its Lambda carries DuckDB and the user's code. */
export interface WorkerServices extends Services {
  /** Resolves when a worker is ready, so that its start-up does not count against a deadline. */
  readonly acquireWorker: () => Promise<StepWorker>;
}

export async function isRunning(executions: Executions, owner: PassOwner): Promise<boolean> {
  const execution = await executions.describe(owner.executionId);
  return execution?.status === 'RUNNING' && execution.redriveCount <= owner.redriveCount;
}

/** The run's latest pass, if an execution is still at work on it. */
export async function livePass(
  records: RunRecords,
  executions: Executions,
): Promise<PassRecord | undefined> {
  const pass = await records.latestPass();
  if (!pass || (await isRunning(executions, pass))) return pass;
  // The execution may have ended because it moved the pass to a new one, so the pass is read again.
  const latest = await records.passOf(pass);
  return latest?.executionId === pass.executionId ? undefined : latest;
}
