import { randomBytes } from 'node:crypto';
import type { Ledger } from '../lambdas/ledger/ledger.ts';
import type { Executions } from '../lambdas/run/services.ts';
import type { Lakes } from '../lambdas/step/lakes.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import type { Log } from '../pipeline/log.ts';
import type { Plan } from '../pipeline/plan.ts';
import type { RunOptions } from '../pipeline/run-options.ts';
import type { RunSummary } from '../pipeline/summary.ts';

export interface Watcher {
  readonly log: Log;
  /** Stops the run, and leaves it ready to resume. */
  readonly signal?: AbortSignal;
  /** Called once the run's id is known. */
  readonly onRun?: (runId: string) => void;
}

/** A pipeline and its stored state, in a folder or in a stack. The commands work on either. */
export interface Deployment extends Lakes {
  readonly landing: ObjectStore;
  readonly ledger: Ledger;
  readonly executions: Executions;
  /** Where this process may keep scratch files. */
  readonly temporaryFolder: string;
  plan(): Promise<Plan>;
  run(options: RunOptions, watcher: Watcher): Promise<RunSummary>;
  redrive(runId: string, watcher: Watcher): Promise<RunSummary>;
  close(): Promise<void>;
}

/** Sorts by time, reads well, and is a legal name for an execution. */
export function newExecutionName(): string {
  const time = new Date()
    .toISOString()
    .replace(/[-:]|\..*/g, '')
    .replace('T', '-');
  return `${time}-${randomBytes(3).toString('hex')}`;
}
