import { deferredTo } from '../../pipeline/deferral.ts';
import { groupBy } from '../../pipeline/group-by.ts';
import { nodeOf, type Plan } from '../../pipeline/plan.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import { describeWork, type EntitySummary, sumCounts } from '../../pipeline/summary.ts';
import type { AttemptLine, PassView, RunLine, RunView, WorkLine } from './model.ts';
import type { Attempts, ReadPass, ReadRun, RunReader } from './run-reader.ts';
import { runStatus, workStatus } from './statuses.ts';

export function runLineOf({ run, passes }: ReadRun): RunLine {
  const [{ summary }] = passes;
  return {
    runId: run.runId,
    status: runStatus(summary.status),
    scope: scopeOf(run),
    isTrial: run.mode === 'validate',
    startedAt: run.startedAt,
    seconds: passes.reduce((sum, pass) => sum + pass.summary.durationSeconds, 0),
    passes: passes.map((pass) => pass.summary.status).reverse(),
    counts: sumCounts([summary.totals]),
  };
}

function scopeOf(run: ReadRun['run']): string {
  const { mode, from, to, select = [], layers = [], exclude = [], params = {} } = run;
  const range = `${from ? ` from ${from}` : ''}${to ? ` to ${to}` : ''}`;
  return [
    isBackfill(run) ? `range backfill${range}` : mode,
    select.length + layers.length > 0 && `only ${[...layers, ...select].join(', ')}`,
    exclude.length > 0 && `without ${exclude.join(', ')}`,
    deferredTo(run) && `deferred to ${deferredTo(run)}`,
    ...Object.entries(params).map(([name, value]) => `${name}=${value}`),
  ]
    .filter(Boolean)
    .join('; ');
}

export async function runViewOf(
  reader: RunReader,
  read: ReadRun,
  plan: Plan | undefined,
): Promise<RunView> {
  const passes = read.passes.map(async (pass) =>
    passViewOf(pass, await reader.attempts(pass), plan),
  );
  return { ...runLineOf(read), asOf: read.run.asOf, passes: await Promise.all(passes) };
}

function passViewOf(pass: ReadPass, attempts: Attempts, plan: Plan | undefined): PassView {
  const { summary } = pass;
  const starts = groupBy(attempts.starts, ({ entity }) => entity);
  const failures = groupBy(attempts.failures, ({ entity }) => entity);
  const lineOf = (work: EntitySummary): WorkLine => {
    const { entity: key, error } = work;
    const own = attemptsOf(work, {
      starts: starts.get(key) ?? [],
      failures: failures.get(key) ?? [],
    });
    const isAtWork = work.status === 'running';
    return {
      key,
      status: workStatus(work, pass, plan && nodeOf(plan, key)?.retry),
      note: noteOn(work),
      counts: work.table && work.attempts > 0 && !isAtWork ? sumCounts([work]) : undefined,
      seconds: work.attempts > 0 ? work.durationSeconds : undefined,
      attempts: own,
      error: own.some((attempt) => attempt.error?.message === error?.message) ? undefined : error,
      warnings: work.attempts > 0 ? work.warnings : [],
    };
  };
  return {
    number: summary.pass,
    status: runStatus(summary.status),
    startedAt: summary.startedAt,
    seconds: summary.durationSeconds,
    error: summary.error,
    note: summary.note,
    work: summary.entities.map(lineOf),
  };
}

function noteOn(work: EntitySummary): string | undefined {
  const { entity, status, cause, table, engine } = work;
  if (status === 'skipped') return cause && `Skipped, because ${cause}.`;
  if (status !== 'succeeded') return cause;
  return table ? engine && `Ran on engine ${engine.id}.` : describeWork(entity, work);
}

function attemptsOf(work: EntitySummary, { starts, failures }: Attempts): AttemptLine[] {
  // An entity that needed no worker has only its outcome.
  const begun =
    starts.length === 0 && work.startedAt ? [{ attempt: 1, startedAt: work.startedAt }] : starts;
  return begun.map(({ attempt, startedAt }, index) => {
    const failure = failures.find((one) => one.attempt === attempt);
    const finishedAt = failure?.finishedAt ?? begun[index + 1]?.startedAt ?? work.finishedAt;
    return { number: attempt, startedAt, finishedAt, error: failure?.error };
  });
}
