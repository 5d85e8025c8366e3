// Erases a subject: records the request, removes its rows, has all that is downstream follow, and
// deletes the old files. Each part can be done again, so a later call finishes one that was cut short.
import {
  draftRequest,
  type ErasureRequest,
  recordRequest,
  type SubjectIds,
} from '../../lambdas/lake/erasure-requests.ts';
import { dropDraft } from '../../lambdas/maintenance/erase/purge.ts';
import {
  type RemovalRequest,
  removeSubjectRows,
} from '../../lambdas/maintenance/erase/remove-rows.ts';
import { sourceFilesOf } from '../../lambdas/maintenance/erase/source-files.ts';
import type {
  ErasedFromTable,
  ErasurePreview,
  ErasureReport,
} from '../../pipeline/erasure-report.ts';
import type { Log } from '../../pipeline/log.ts';
import { type GivenParams, requireParams } from '../../pipeline/params.ts';
import type { Plan } from '../../pipeline/plan.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import { startDeferredRun, untilLeaseIsFree, withLease } from '../command-lease.ts';
import type { Deployment, Watcher } from '../deployment.ts';
import { outdateHandoff } from './deliveries.ts';
import { judgeRebuilds, openTables, type Rebuilds } from './dependants.ts';
import { downstreamRun } from './downstream-run.ts';
import { finishErasure } from './finish.ts';
import { previewOf } from './preview.ts';
import { ErasureProgress } from './progress.ts';
import type { ErasureScope } from './scope.ts';
import { type Findings, hasFollowed, type Survey, surveyErasure } from './survey.ts';

export interface EraseOptions {
  /** Allows a rebuild that loses other subjects' rows. */
  readonly force?: boolean;
  readonly performEffects?: boolean;
  readonly ignoreLabels?: boolean;
  readonly params?: GivenParams;
  readonly log: Log;
  /** Sees what will be removed, and throws to leave everything as it is. */
  confirm(preview: ErasurePreview): Promise<void>;
  /** Shows the run of what is downstream. It gives nothing if that was stopped before it began. */
  watch(start: (watcher: Watcher) => Promise<RunSummary>): Promise<RunSummary | undefined>;
}

export interface ErasureOutcome {
  readonly report: ErasureReport;
  readonly run?: RunSummary;
}

export async function listErasures({ lake }: Deployment): Promise<ErasureReport[]> {
  return (await ErasureProgress.ofAll(lake)).map(({ report }) => report);
}

export async function eraseSubject(
  deployment: Deployment,
  asked: SubjectIds,
  options: EraseOptions,
): Promise<ErasureOutcome> {
  const { lake } = deployment;
  const plan = await deployment.plan();
  const erasure = new Erasure(deployment, plan, options, asked.ids);
  return erasure.carryOut(await draftRequest(lake, plan, asked), () =>
    recordRequest(lake, plan, asked),
  );
}

/** Goes on with each pending request, from its hashes alone. */
export async function* resumeErasures(
  deployment: Deployment,
  options: EraseOptions,
): AsyncIterable<ErasureOutcome> {
  const erasure = new Erasure(deployment, await deployment.plan(), options);
  for (const { isDone, request } of await ErasureProgress.ofAll(deployment.lake))
    if (!isDone) yield erasure.carryOut(request, async () => request);
}

const NO_REBUILDS: Rebuilds = { clearances: {}, lossy: [] };

class Erasure {
  constructor(
    private readonly deployment: Deployment,
    private readonly plan: Plan,
    private readonly options: EraseOptions,
    private readonly ids?: readonly string[],
  ) {}

  async carryOut(
    draft: ErasureRequest,
    record: () => Promise<ErasureRequest>,
  ): Promise<ErasureOutcome> {
    const { deployment, plan, options } = this;
    requireParams(plan, options.params);
    await options.confirm(await this.preview(draft));

    const removed = await withLease(deployment, 'erase', async () => {
      // A run may have come while the question was open, so all is judged again.
      const before = await this.survey(draft);
      const findings = await this.find(before);
      const { clearances } = hasFollowed(before, findings) ? NO_REBUILDS : await this.judge(before);
      const request = await record();
      await this.remove(
        { ...before, progress: await ErasureProgress.of(deployment.lake, request) },
        findings,
        clearances,
      );
      return this.survey(request);
    });
    const { request } = removed.progress;
    const run = await this.runDownstream(removed);
    const isStopped = run === 'stopped' || run?.status === 'aborted';
    if (isStopped)
      return { report: removed.progress.report, run: run === 'stopped' ? undefined : run };

    await untilLeaseIsFree(deployment, this.options.log);
    const report = await withLease(deployment, 'erase', async () =>
      finishErasure(deployment, await this.survey(request), removed, run),
    );
    await startDeferredRun(deployment, options.log);
    return { report, run };
  }

  private survey(request: ErasureRequest): Promise<Survey> {
    return surveyErasure(this.deployment, this.plan, request);
  }

  private async preview(request: ErasureRequest): Promise<ErasurePreview> {
    const survey = await this.survey(request);
    const findings = await this.find(survey);
    const { lossy } = hasFollowed(survey, findings) ? NO_REBUILDS : await this.judge(survey);
    return previewOf(survey, findings, lossy);
  }

  private async find({ scope, progress }: Survey): Promise<Findings> {
    const tables: ErasedFromTable[] = [];
    const landingFiles: string[] = [];
    for (const { entity } of scope.reached.filter(({ isNamed }) => isNamed)) {
      const found = await removeSubjectRows({
        ...this.removal(scope, progress),
        entity,
        dryRun: true,
        async onFound(stored, rows) {
          if (entity.source.kind === 'files')
            landingFiles.push(...(await sourceFilesOf(stored, rows)));
        },
      });
      tables.push(found);
    }
    return { tables, landingFiles };
  }

  private async judge({ scope, tables }: Pick<Survey, 'scope' | 'tables'>): Promise<Rebuilds> {
    // Another pending request may have removed rows that the dependants have yet to lose.
    const earlier = (await ErasureProgress.ofAll(this.deployment.lake)).flatMap(
      ({ clearances }) => clearances,
    );
    return judgeRebuilds(scope, tables, earlier, this.options.force);
  }

  private async remove(
    { progress, scope, tables, marks }: Survey,
    findings: Findings,
    clearances: Rebuilds['clearances'],
  ): Promise<void> {
    const { ledger } = this.deployment;
    if (Object.keys(clearances).length > 0) await progress.note('cleared', { clearances });
    const mustRemove = !hasFollowed({ marks }, findings);
    if (mustRemove) {
      await progress.note('found', findings);
      for (const { entity, isNamed } of scope.reached) {
        if (isNamed) await removeSubjectRows({ ...this.removal(scope, progress), entity });
        else await dropDraft(tables(entity.key));
      }
    }
    for (const task of scope.deliveries) {
      if (task.kind !== 'handoff') continue;
      const mark = mustRemove ? undefined : marks?.[task.table];
      await outdateHandoff(ledger, task, await tables(task.table).latest(), mark);
    }
  }

  private removal(
    { plan }: ErasureScope,
    { request }: ErasureProgress,
  ): Omit<RemovalRequest, 'entity'> {
    const { lake, temporaryFolder: folder } = this.deployment;
    return { lake, database: { folder }, plan, request, ids: this.ids };
  }

  private async runDownstream(survey: Survey): Promise<RunSummary | 'stopped' | undefined> {
    const { scope, marks } = survey;
    const { deployment, plan } = this;
    const { watch, params, performEffects, ignoreLabels } = this.options;
    const downstream = downstreamRun(plan, survey);
    if (!downstream) return undefined;

    await untilLeaseIsFree(deployment, this.options.log);
    // A run that came in between may have given a dependant history to lose.
    if (!marks) await this.judge({ scope, tables: await openTables(deployment.lake, plan) });
    const run = await watch((watcher) =>
      deployment.run({ ...downstream, params, performEffects, ignoreLabels }, watcher),
    );
    return run ?? 'stopped';
  }
}
