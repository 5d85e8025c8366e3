import { totalmem } from 'node:os';
import { join } from 'node:path';
import type { StepWorker } from '../lambdas/run/services.ts';
import { memoryLimitOf } from '../lambdas/worker/memory.ts';
import { WorkerPool } from '../lambdas/worker/pool.ts';
import type { AwsSettings } from '../pipeline/aws-settings.ts';
import { toError } from '../pipeline/error-record.ts';
import type { Log } from '../pipeline/log.ts';
import { LOCAL_CHILD, packageFile } from '../pipeline/package-file.ts';
import { type GivenParams, requireParams } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import type { DrillOptions, DrillReport } from '../simulation/drill.ts';
import type { Folders } from './folders.ts';

export interface ChildSetup {
  readonly folders: Folders;
  readonly memoryLimitMiB: number;
  readonly sparkMaster?: string;
  /** Set for an engine that has joined a deployed pipeline. */
  readonly settings?: AwsSettings;
  plan?: Plan;
  givenRows?: Readonly<Record<string, readonly object[]>>;
}

export interface CheckResult {
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

/** What runs the user's code for a local run. */
export interface Workers {
  compile(): Promise<Plan>;
  giveRows(rows: ChildSetup['givenRows']): void;
  acquire(): Promise<StepWorker>;
  close(): Promise<void>;
}

/** Several workers share the machine. The variable sizes each as a Lambda would be, to try that out. */
function workerMiB(): number {
  return Number(process.env.STEPLAKE_WORKER_MEMORY_MIB) || (totalmem() * 0.4) / 2 ** 20;
}

/**
 * The child processes of one command. Compiling happens in one too, so the user's code never runs
 * in the caller's process, and is read afresh by each run.
 */
export class LocalWorkers implements Workers {
  private readonly setup: ChildSetup;
  private readonly pool: WorkerPool;

  constructor(
    folders: Folders,
    private readonly log: Log,
    setup: Partial<ChildSetup> = {},
  ) {
    this.setup = {
      folders,
      memoryLimitMiB: memoryLimitOf(workerMiB()),
      ...setup,
    };
    this.pool = new WorkerPool({
      entry: packageFile(LOCAL_CHILD),
      folder: join(folders.state, 'tmp'),
      setup: this.setup,
    });
  }

  async compile(): Promise<Plan> {
    this.setup.plan ??= await this.call<Plan>('compile', undefined);
    return this.setup.plan;
  }

  usePlan(plan: Plan): Plan {
    this.setup.plan = plan;
    return plan;
  }

  async check(params: GivenParams): Promise<CheckResult> {
    const plan = await this.compile();
    return this.call('check', { plan, bindings: requireParams(plan, params) });
  }

  async drill(options: DrillOptions): Promise<DrillReport> {
    await this.compile();
    return this.call('drill', options);
  }

  giveRows(rows: ChildSetup['givenRows']): void {
    this.setup.givenRows = rows;
  }

  acquire(): Promise<StepWorker> {
    return this.pool.acquireStepWorker();
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private async call<Value>(method: string, request: unknown): Promise<Value> {
    const child = await this.pool.acquire();
    const answer = await child.call<Value>(method, request, this.log);
    this.pool.release(child);
    if (typeof answer === 'object' && 'value' in answer) return answer.value;
    throw typeof answer === 'object' ? toError(answer.error) : new Error(answer);
  }
}
