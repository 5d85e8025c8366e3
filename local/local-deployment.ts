import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Ledger } from '../lambdas/ledger/ledger.ts';
import type { LmdbLedger } from '../lambdas/ledger/lmdb-ledger.ts';
import { RunRecords } from '../lambdas/ledger/run-records.ts';
import type { Peers } from '../lambdas/protocol/peers.ts';
import { cancelAttemptsOfRun } from '../lambdas/run/cancel.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { LIGHT_WIRING } from '../lambdas/worker/light-wiring.ts';
import {
  type Deployment,
  type EngineAccess,
  newExecutionName,
  summaryOfPass,
  type Watcher,
} from '../ops/deployment.ts';
import { PipelineConfigurationError, RunInProgressError } from '../pipeline/errors.ts';
import { type Log, logToConsole, type TimedLogEntry } from '../pipeline/log.ts';
import type { Plan } from '../pipeline/plan.ts';
import { parseRunOptions, type RunOptions } from '../pipeline/run-options.ts';
import type { RunSummary } from '../pipeline/summary.ts';
import { announceFailure } from './announce-failure.ts';
import { requireDeferredLake } from './deferred-lake.ts';
import { hideDeclaredSecrets, readSecret } from './environment-secrets.ts';
import { ExecutionChain, newExecution } from './execution-chain.ts';
import { type FolderOptions, type Folders, foldersOf, requireEntry, storesIn } from './folders.ts';
import { giveRows } from './given-rows.ts';
import { type AllServices, handlersFor } from './handlers.ts';
import { type Handlers, loadInterpreter, MAX_HISTORY_EVENTS } from './interpreter.ts';
import { removeLeftovers } from './leftovers.ts';
import { type LocalExecution, LocalExecutions } from './local-executions.ts';
import { openLedger } from './local-ledger.ts';
import { LocalDeadLetters, localOutbox } from './local-outbox.ts';
import { localPeers } from './local-peers.ts';
import { LocalWorkers, type Workers } from './local-workers.ts';
import { machineFor } from './machine-cache.ts';
import { RunLogs } from './run-log.ts';

export interface LocalOptions extends FolderOptions {
  /** Rows that stand in for entities, by name. */
  readonly sources?: Readonly<Record<string, readonly object[]>>;
  /** @default LMDB in the state folder */
  readonly ledger?: Ledger;
  /** @default child processes */
  readonly workers?: (folders: Folders) => Workers;
  /** Stands between the machine and its handlers, as Lambda does. */
  readonly intercept?: (handlers: Handlers, services: AllServices) => Handlers;
  /** Whether the pipeline's `notify` posts its messages. @default true, unless `sources` is given */
  readonly notifies?: boolean;
  /** Lets the machine's waits take no time. */
  readonly skipWaits?: boolean;
  /** Lets a small run fill an execution's history. */
  readonly historyLimit?: number;
}

// A local call has no time limit, but every Task state needs a timeout.
const MAX_CALL_SECONDS = 7 * 86_400;

/** A pipeline in a folder: the synthesized machine and the real handlers, with no AWS account. */
export class LocalDeployment implements Deployment {
  readonly landing: ObjectStore;
  readonly lake: ObjectStore;
  readonly scratch: ObjectStore;
  readonly temporaryFolder: string;
  readonly pollMs = 200;
  readonly taskInspectors = LIGHT_WIRING.taskInspectors;
  readonly peers: Peers;
  readonly folders: Folders;
  private readonly runLogs: RunLogs;
  private lmdb: LmdbLedger | undefined;

  constructor(
    entry: string,
    private readonly options: LocalOptions = {},
  ) {
    this.folders = foldersOf(entry, options);
    ({ landing: this.landing, lake: this.lake, scratch: this.scratch } = storesIn(this.folders));
    this.peers = localPeers(this.folders);
    this.temporaryFolder = this.folders.temporary;
    this.runLogs = new RunLogs(join(this.folders.state, 'logs'));
  }

  /** Opened on first use, so that a command which is refused leaves nothing behind. */
  get ledger(): Ledger {
    if (this.options.ledger) return this.options.ledger;
    if (!existsSync(this.folders.state)) requireEntry(this.folders);
    this.lmdb ??= openLedger(this.folders);
    return this.lmdb;
  }

  get executions(): LocalExecutions {
    return new LocalExecutions(this.ledger);
  }

  get deadLetters(): LocalDeadLetters {
    return new LocalDeadLetters(this.ledger);
  }

  plan(): Promise<Plan> {
    return this.withWorkers({ log: logToConsole }, (workers) => workers.compile());
  }

  run(given: RunOptions, watcher: Watcher): Promise<RunSummary> {
    return this.withWorkers(watcher, async (workers) => {
      const options = parseRunOptions(given);
      (await workers.acquire()).release();
      // The interpreter is loaded while the worker compiles, since this process is idle then.
      const [plan] = await Promise.all([workers.compile(), loadInterpreter()]);
      const resume = options.resume && (await RunRecords.find(this.ledger, options.resume)).runId;
      const name = newExecutionName();
      const resumed = resume ? await new RunRecords(this.ledger, resume).run() : undefined;
      const exclude = await giveRows(
        { workers, plan, lake: this.lake },
        this.options.sources,
        options,
        resumed,
      );
      const definition = await machineFor(plan);
      const performEffects =
        options.performEffects ??
        (resume ? await new RunRecords(this.ledger, resume).performsEffects() : false);
      const input = { ...options, exclude, resume, performEffects };
      return this.execute(
        { ...newExecution(name, definition, input), revision: 0 },
        resume ?? name,
        workers,
        watcher,
      );
    });
  }

  redrive(idOrLast: string, watcher: Watcher): Promise<RunSummary> {
    return this.withWorkers(watcher, async (workers) => {
      const records = await RunRecords.find(this.ledger, idOrLast);
      const pass = await records.latestPass();
      const execution = await this.executions.describe(pass?.executionId ?? records.runId);
      if (execution?.status === 'RUNNING')
        throw new RunInProgressError(`Run ${records.runId} is still running.`);
      if (
        !execution ||
        execution.status === 'SUCCEEDED' ||
        execution.historyEvents >= MAX_HISTORY_EVENTS - 1
      ) {
        const why =
          execution?.status === 'SUCCEEDED'
            ? 'it succeeded'
            : 'its execution has no room left in its history';
        throw new PipelineConfigurationError(`Run ${records.runId} cannot be redriven: ${why}.`, {
          suggestion: `To go on with it all the same: steplake run --resume ${records.runId}`,
        });
      }
      const plan = await workers.compile();
      await giveRows(
        { workers, plan, lake: this.lake },
        this.options.sources,
        {},
        await records.run(),
      );
      return this.execute(
        { ...execution, redriveCount: execution.redriveCount + 1 },
        records.runId,
        workers,
        watcher,
      );
    });
  }

  stop(executionId: string): Promise<void> {
    return this.executions.stop(executionId);
  }

  logs({ runId }: RunRecords): Promise<TimedLogEntry[]> {
    return this.runLogs.read(runId);
  }

  async engineAccess(): Promise<EngineAccess> {
    const keepLog: Log = (entry) => {
      if (entry.runId) this.runLogs.writerFor(entry.runId)(entry);
    };
    return { stage: this.folders.stage, keepLog };
  }

  async unregister(): Promise<void> {}

  async close(): Promise<void> {
    await this.lmdb?.close();
    this.lmdb = undefined;
  }

  private async execute(
    { revision, ...execution }: LocalExecution & { revision: number },
    runId: string,
    workers: Workers,
    watcher: Watcher,
  ): Promise<RunSummary> {
    const plan = await workers.compile();
    hideDeclaredSecrets(plan);
    const stopped = new AbortController();
    const signal = AbortSignal.any([stopped.signal, ...(watcher.signal ? [watcher.signal] : [])]);
    const keep = this.runLogs.writerFor(runId);
    const log: Log = (entry) => {
      // After a stop, the handlers' errors only report that they were cut off, so they are not
      // logged.
      if (signal.aborted) return;
      keep(entry);
      watcher.log(entry);
    };

    const { ledger, lake, scratch, options } = this;
    const chain = new ExecutionChain(this.executions, () => {
      log({ level: 'warn', runId, message: `run ${runId} was stopped with the stop command` });
      stopped.abort();
      void workers.close();
    });
    const services: AllServices = {
      ...LIGHT_WIRING,
      plan,
      ledger,
      lake,
      scratch,
      log,
      executions: chain,
      historyLimit: options.historyLimit,
      outbox: localOutbox(this.deadLetters, this.folders),
      readWebhook: (options.notifies ?? !options.sources) ? readSecret : undefined,
      deferredLake: (scope) => requireDeferredLake(this.folders, scope),
      maxCallSeconds: MAX_CALL_SECONDS,
      acquireWorker: () => workers.acquire(),
    };
    const handlers = options.intercept?.(handlersFor(services), services) ?? handlersFor(services);

    // This comes before the first write, because the leftovers may be what has filled the disk.
    await removeLeftovers(this);
    await chain.begin(execution, revision);
    watcher.onRun?.(runId);
    const result = await chain.play(
      { handlers, skipWaits: options.skipWaits, signal },
      async ({ status }) => {
        await workers.close();
        if (status === 'ABORTED') await cancelAttemptsOfRun(services, runId, watcher.log);
      },
    );
    const owner = { executionId: execution.name, redriveCount: execution.redriveCount };
    if (result.status === 'FAILED') await announceFailure(services, runId, owner);
    return summaryOfPass(this, runId, owner, result.error);
  }

  private async withWorkers<Result>(
    { log, signal }: Watcher,
    work: (workers: Workers) => Promise<Result>,
  ): Promise<Result> {
    requireEntry(this.folders);
    const storedNames = Object.keys(this.options.sources ?? {});
    const workers =
      this.options.workers?.(this.folders) ?? new LocalWorkers(this.folders, log, { storedNames });
    const stop = (): Promise<void> => workers.close();
    signal?.addEventListener('abort', stop);
    try {
      return await work(workers);
    } finally {
      signal?.removeEventListener('abort', stop);
      await stop();
    }
  }
}
