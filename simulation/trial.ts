import { cp, mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { SubjectIds } from '../lambdas/lake/erasure-requests.ts';
import { listRuns, RunRecords } from '../lambdas/ledger/run-records.ts';
import { maintainTable } from '../lambdas/maintenance/maintain.ts';
import { summarize } from '../lambdas/run/summarize.ts';
import { SparkSubmit } from '../lambdas/spark/spark-submit.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { tidyExports } from '../lambdas/tasks/exports/tidy-exports.ts';
import { runStep } from '../lambdas/worker/wiring.ts';
import { deferredLake } from '../local/deferred-lake.ts';
import { readSecret } from '../local/environment-secrets.ts';
import type { AllServices } from '../local/handlers.ts';
import { LocalDeployment } from '../local/local-deployment.ts';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import type { Mismatch } from '../pipeline/drill-report.ts';
import type { Log } from '../pipeline/log.ts';
import { packageFile, SPARK_DRIVER } from '../pipeline/package-file.ts';
import type { Plan } from '../pipeline/plan.ts';
import { type NodePlan, tasksOf } from '../pipeline/plan.ts';
import { DEFAULT_RETENTION_HOURS, type RunOptions } from '../pipeline/run-options.ts';
import { reselectNodes } from '../pipeline/selection.ts';
import type { RunSummary } from '../pipeline/summary.ts';
import type { FaultSchedule } from './faults.ts';
import { endCommandLease, eraseUntilDone } from './faulty-erasure.ts';
import { faultyHandlers, type GuardedStep } from './faulty-lambda.ts';
import { guardExportFiles, guardLedger, guardStore } from './guards.ts';
import { leftUndone } from './left-undone.ts';
import { countFacts, type Fact, tableFacts } from './observe.ts';
import { healthFacts } from './observe-health.ts';
import { Outside } from './outside.ts';
import { type Actor, Saboteur } from './saboteur.ts';
import { Scheduler } from './scheduler.ts';

/** A pipeline with fixed inputs, and the run to make of it. */
export interface Scenario {
  /** The pipeline file. It must exist, and is not read. */
  readonly entry: string;
  readonly plan: Plan;
  readonly definition: PipelineDefinition;
  readonly landing: string;
  /** The state folder that each trial starts from a copy of. */
  readonly base: string;
  readonly scratch: string;
  readonly options: RunOptions;
  /** A subject that is erased first, under the same faults. */
  readonly erasure?: SubjectIds;
  /** Selectors of what a second run would rightly load again, which an overlapping run leaves out. */
  readonly repeating?: readonly string[];
  /** Lets a test break the lake, to see that the simulation notices. */
  readonly wrapLake?: (lake: ObjectStore) => ObjectStore;
  readonly historyLimit?: number;
  readonly log?: Log;
}

export interface TrialResult {
  readonly summary: RunSummary;
  readonly facts: readonly Fact[];
  readonly writes: readonly string[];
  readonly struck: readonly string[];
  /** What any pass that called itself a success had left undone. */
  readonly undone: readonly Mismatch[];
}

/** One run of a scenario under a schedule's faults, and its recovery once they are lifted. */
export class Trial {
  private readonly deployment: LocalDeployment;
  private readonly saboteur: Saboteur;
  private readonly scheduler: Scheduler<Actor> | undefined;
  private readonly outside: Outside;
  private readonly stopped = new AbortController();
  private readonly plan: Plan;
  private readonly watcher: { log: Log };
  private readonly undone: Mismatch[] = [];
  private leaseLooksDead = false;

  private constructor(
    private readonly scenario: Scenario,
    private readonly schedule: FaultSchedule | undefined,
    private readonly stateDir: string,
  ) {
    const plan = schedule ? hurried(scenario.plan, schedule) : scenario.plan;
    this.plan = plan;
    this.outside = new Outside(plan, stateDir);
    this.watcher = { log: scenario.log ?? (() => {}) };
    if (schedule?.interleaving !== undefined) this.scheduler = new Scheduler(schedule.interleaving);
    this.saboteur = new Saboteur(
      schedule?.faults ?? [],
      {
        overlap: () => this.overlap(),
        maintain: () => this.maintain(),
        stopExecution: () => this.stopped.abort(),
      },
      this.scheduler,
    );
    this.deployment = new LocalDeployment(scenario.entry, {
      stateDir,
      landing: scenario.landing,
      historyLimit: scenario.historyLimit,
      notifies: false,
      skipWaits: schedule !== undefined,
      workers: () => ({
        compile: async () => plan,
        giveRows: () => {},
        acquire: async () => ({
          release: () => {},
          run: () => Promise.reject(new Error('Each invocation has a worker of its own.')),
        }),
        close: async () => {},
      }),
      intercept: (_handlers, services) =>
        faultyHandlers(this.withLease(services), this.saboteur, this.step),
    });
  }

  /** Without a schedule, the run keeps the pipeline's own retries and waits. */
  static async play(scenario: Scenario, schedule?: FaultSchedule): Promise<TrialResult> {
    const stateDir = await mkdtemp(join(scenario.scratch, 'trial-'));
    await cp(scenario.base, stateDir, { recursive: true });
    const trial = new Trial(scenario, schedule, stateDir);
    try {
      return await trial.play();
    } finally {
      await trial.close();
      await rm(stateDir, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  /** Makes a clean run in the base folder itself, for later trials to start from. */
  static async advance(scenario: Scenario): Promise<void> {
    const trial = new Trial(scenario, undefined, scenario.base);
    await trial.deployment.run(trial.options, trial.watcher).finally(() => trial.close());
  }

  /** The effects that are performed are only stand-ins. */
  private get options(): RunOptions {
    return { ...this.scenario.options, performEffects: true, ignoreLabels: true };
  }

  private async close(): Promise<void> {
    await this.outside.close();
    await this.deployment.close();
  }

  private async play(): Promise<TrialResult> {
    const { deployment, saboteur, watcher, outside } = this;
    const earlier = new Set(await listRuns(deployment.ledger));
    await this.erase();
    // It rejects when a fault keeps the run from beginning.
    const first = await deployment
      .run(this.options, { ...watcher, signal: this.stopped.signal })
      .catch((error: unknown) => (saboteur.struck.length > 0 ? undefined : Promise.reject(error)));
    // One entity can fail the execution while the invocations of others are still at work.
    await this.scheduler?.idle();
    const writes = [...saboteur.writes];
    saboteur.lift();
    if (first) await this.verify(first);

    const recovered =
      first?.status === 'succeeded' || (first && saboteur.struck.length === 0)
        ? first
        : await this.recover(first);
    await this.scheduler?.drain();
    await saboteur.wake();
    const { runId } = recovered;
    if (
      recovered.status !== 'succeeded' &&
      saboteur.struck.length > 0 &&
      tasksOf(this.plan, 'effect').length > 0
    ) {
      await outside.settleEffects(deployment);
      await this.recover(recovered);
    }

    const summaryOf = (id: string): Promise<RunSummary> =>
      summarize(new RunRecords(deployment.ledger, id), deployment);
    const runs = await Promise.all(
      (await listRuns(deployment.ledger)).filter((id) => !earlier.has(id)).map(summaryOf),
    );
    const facts = [
      ...(await tableFacts(deployment.lake, this.plan, deployment.temporaryFolder)),
      // An erasure that is given again rightly has its dependants rebuilt again.
      ...(this.scenario.erasure ? [] : countFacts(this.plan, runs)),
      ...(await healthFacts(deployment, this.plan)),
      ...(await outside.facts(deployment)),
    ];
    return {
      summary: await summaryOf(runId),
      facts,
      writes,
      struck: saboteur.struck,
      undone: this.undone,
    };
  }

  private async erase(): Promise<void> {
    const { deployment, saboteur, scenario } = this;
    if (!scenario.erasure) return;
    const undone = await eraseUntilDone({
      deployment,
      saboteur,
      asked: scenario.erasure,
      resumes: this.schedule?.recovery === 'resume',
      stopped: this.stopped.signal,
      log: this.watcher.log,
      idle: () => this.scheduler?.idle(),
    });
    this.undone.push(...undone);
  }

  private async verify(summary: RunSummary): Promise<RunSummary> {
    this.undone.push(
      ...(await leftUndone(
        this.deployment,
        this.plan,
        this.options,
        summary,
        this.outside.targets,
      )),
    );
    return summary;
  }

  private async recover(failed: RunSummary | undefined): Promise<RunSummary> {
    return this.verify(await this.goOn(failed));
  }

  private goOn(failed: RunSummary | undefined): Promise<RunSummary> {
    const { deployment, watcher, options } = this;
    if (!failed) return deployment.run(options, watcher);
    if (this.schedule?.recovery === 'redrive') return deployment.redrive(failed.runId, watcher);
    // A resume must go on performing effects without being told again.
    const { performEffects: _inherited, ...repeated } = options;
    return deployment.run({ ...repeated, resume: failed.runId }, watcher);
  }

  private readonly step: GuardedStep =
    (guard) =>
    (request, { log }) => {
      const { lake, landing, scratch, ledger } = this.deployment;
      const { definition, wrapLake = (store) => store } = this.scenario;
      const world = {
        plan: this.plan,
        definition: async () => this.outside.definition(definition, guard),
        ledger: async () => guardLedger(ledger, guard),
        peers: this.outside.peers(guard),
        lake: guardStore(wrapLake(lake), guard),
        landing: guardStore(landing, guard),
        deferredLake: async (scope: RunOptions) =>
          guardStore(await deferredLake(this.deployment.folders, scope), guard),
        exportFiles: guardExportFiles(this.outside.targets.files, guard),
        scratch,
        database: { folder: join(this.stateDir, 'tmp') },
        readSecret,
        spark: new SparkSubmit(packageFile(SPARK_DRIVER), join(this.stateDir, 'logs')),
      };
      return runStep(request, world, { log, signal: new AbortController().signal });
    };

  /**
   * The tables must stay right without the lease, so an overlapping run is told that the holder has
   * died.
   */
  private withLease(services: AllServices): AllServices {
    if (!this.leaseLooksDead) return services;
    return { ...services, executions: { ...services.executions, describe: async () => undefined } };
  }

  private async overlap(): Promise<void> {
    const { options } = this;
    const { repeating = [] } = this.scenario;
    const exclude = [...(options.exclude ?? []), ...repeating];
    if (reselectNodes(this.plan, { ...options, exclude }).length === 0) return;
    this.leaseLooksDead = true;
    await endCommandLease(this.deployment);
    await this.deployment.run(
      { ...options, exclude: exclude.length > 0 ? exclude : undefined },
      this.watcher,
    );
    this.leaseLooksDead = false;
  }

  private async maintain(): Promise<void> {
    // A run looks back at a table's history when another has committed since, or to redo an entity.
    const looksBack =
      this.schedule?.faults.some(({ kind }) => kind === 'overlap') ||
      this.plan.entities.some(({ onUpstreamFailure }) => onUpstreamFailure === 'continue');
    const { lake, temporaryFolder: folder } = this.deployment;
    for (const { key } of this.plan.entities)
      await maintainTable({ lake, plan: this.plan }, key, looksBack ? DEFAULT_RETENTION_HOURS : 0, {
        folder,
      });
    await tidyExports(this.deployment);
  }
}

/** Removes waits and timeouts, so that only a fault makes anything late. */
function hurried(plan: Plan, { attempts, nativeRetry, interleaving }: FaultSchedule): Plan {
  const retry = { attempts, baseWaitSeconds: nativeRetry ? 1 : 0 };
  const hurry = <Node extends NodePlan>(node: Node): Node => ({
    ...node,
    retry,
    timeoutMinutes: undefined,
    dependency: node.dependency && { ...node.dependency, coolDownSeconds: 0 },
  });
  return {
    ...plan,
    maxConcurrency: interleaving === undefined ? 1 : plan.maxConcurrency,
    runTimeoutMinutes: undefined,
    entities: plan.entities.map(hurry),
    tasks: plan.tasks.map(hurry),
  };
}
