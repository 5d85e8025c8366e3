import pMap from 'p-map';
import { toErrorRecord, truncate } from '../../../pipeline/error-record.ts';
import { FailoverExhaustedError } from '../../../pipeline/errors.ts';
import { FEEDS, isEntityKey } from '../../../pipeline/names.ts';
import { nextCommand } from '../../../pipeline/next-command.ts';
import { aimMessages } from '../../../pipeline/suggested-commands.ts';
import type { EntitySummary, RunSummary } from '../../../pipeline/summary.ts';
import { isComplete } from '../../../pipeline/summary.ts';
import { listSome } from '../../../pipeline/text.ts';
import { createOnce } from '../../ledger/ledger.ts';
import type { PassRecord } from '../../ledger/records.ts';
import type { RunRecords } from '../../ledger/run-records.ts';
import type { AnnouncingServices } from '../services.ts';
import { summarize } from '../summarize.ts';
import { notifyOfPass } from './notify.ts';
import type { Outbox } from './outbox.ts';

const PARALLEL_SENDS = 8;
const FAILURES_NAMED = 20;

/**
 * Sends the notifications for a pass that has ended. After a crash part-way some are repeated, and
 * none is lost.
 */
export async function announce(
  services: AnnouncingServices,
  records: RunRecords,
  pass: PassRecord,
): Promise<void> {
  const { outbox, ledger } = services;
  const announced = records.key(`announced#${pass.number}`);
  if (await ledger.get(announced)) return;

  const summary = aimMessages(await summarize(records, services, pass), outbox.commandFlags);
  const { entities, ...run } = summary;
  const { runId, pipeline } = run;
  const about = (topic: string): { id: string; pipeline: string; runId: string } => ({
    id: `${runId}/${run.pass}/${topic}`,
    pipeline,
    runId,
  });
  const recover = nextCommand(summary, outbox.commandFlags);
  const failed = entities.filter(({ status }) => status === 'failed');

  const send = ({ entity, error, finishedAt = run.startedAt }: EntitySummary): Promise<void> =>
    outbox.deadLetter({
      ...about(entity),
      pass: run.pass,
      entity,
      failedAt: finishedAt,
      error,
      recover,
    });
  // Every channel is tried, even if another has failed.
  const sent = await Promise.allSettled([
    // Validation wrote nothing, so it left nothing to recover.
    pMap(run.mode === 'validate' ? [] : failed, send, { concurrency: PARALLEL_SENDS }),
    run.status !== 'succeeded' &&
      outbox.alert({
        ...about('failed'),
        kind: 'run-failed',
        text: failureText(run, failed),
        ...(entities.some((one) => one.entity === FEEDS && !isComplete(one)) && { escalate: true }),
        recover,
      }),
    run.breakerOpen &&
      outbox.alert({
        ...about('breaker'),
        kind: 'breaker-open',
        text: `The breaker of ${pipeline} opened in run ${runId}. Look for a cause that its failures share.`,
        recover,
      }),
    ...failed
      .filter(({ error }) => error?.name === FailoverExhaustedError.name)
      .map(({ entity, engine, error }) =>
        outbox.failoverExhausted({
          ...about(`${entity}/failover`),
          pass: run.pass,
          entity,
          engine,
          error,
          recover,
        }),
      ),
    outbox.runFinished({
      ...about('finished'),
      ...run,
      failedEntities: failed.slice(0, 100).map(({ entity }) => entity),
    }),
    notifyOfPass(services, summary),
    run.mode !== 'validate' && register(services, records, pass),
  ]);
  for (const result of sent) if (result.status === 'rejected') throw result.reason;

  measure(outbox, run, (await records.run()).trigger?.startsWith('schedule:') ?? false);
  await createOnce(ledger, announced, { at: new Date().toISOString() });
}

function failureText(run: Omit<RunSummary, 'entities'>, failed: readonly EntitySummary[]): string {
  const causes = failed.map(
    ({ entity, error }) =>
      `${entity} (${error?.name}: ${truncate(error?.message.split('\n')[0] ?? '', 300)})`,
  );
  const ending = run.error
    ? ` Its execution ended with ${run.error.name}: ${run.error.message}`
    : '';
  const late =
    run.totals.failed === 0 && run.status === 'failed' && !run.error
      ? ' It reached its deadline.'
      : '';
  const entities = causes.length > 0 ? ` Failed: ${listSome(causes, FAILURES_NAMED)}.` : '';
  return `Run ${run.runId} of ${run.pipeline} ${run.status === 'aborted' ? 'was aborted' : 'failed'}.${late}${entities}${ending}`;
}

/** The tables are right without the catalog, so its failure is logged and the next run tries again. */
async function register(
  { outbox, log, plan, lake }: AnnouncingServices,
  records: RunRecords,
  pass: PassRecord,
): Promise<void> {
  const built = (await records.outcomes(pass.number)).filter(({ dataVersion }) => dataVersion);
  // A pipeline without descriptions is spared a look at each of its tables.
  const describes = [...plan.entities, ...(plan.views ?? [])].some(
    ({ description, columnDescriptions }) => description || columnDescriptions,
  );
  await outbox
    .register(built.map(({ entity }) => entity).filter(isEntityKey), describes ? lake : undefined)
    .catch((error: unknown) => {
      log({
        level: 'error',
        runId: records.runId,
        message: 'the tables could not be registered in Glue',
        error: toErrorRecord(error),
      });
    });
}

function measure(outbox: Outbox, run: Omit<RunSummary, 'entities'>, scheduled: boolean): void {
  const { status, totals, breakerOpen, durationSeconds } = run;
  // A run's counts cover all its passes, so they are added once: when it has succeeded.
  const rows = status === 'succeeded' && run.mode !== 'validate' ? totals : undefined;
  outbox.measure({
    RunsSucceeded: Number(status === 'succeeded'),
    RunsFailed: Number(status !== 'succeeded'),
    ScheduledRuns: Number(scheduled),
    BreakerOpened: Number(breakerOpen),
    EntitiesFailed: totals.failed,
    RunSeconds: durationSeconds,
    ...(rows && {
      RowsRead: rows.rowsRead,
      RowsWritten: rows.rowsWritten,
      RowsQuarantined: rows.rowsQuarantined,
    }),
  });
}
