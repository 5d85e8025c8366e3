import pMap from 'p-map';
import { listRuns, RunRecords } from '../lambdas/ledger/run-records.ts';
import { summarize } from '../lambdas/run/summarize.ts';
import type { Workspace } from '../lambdas/sql/workspace.ts';
import type { GivenParams } from '../pipeline/params.ts';
import type { RunMode } from '../pipeline/run-options.ts';
import {
  type EntitySummary,
  NO_ROWS,
  type RowCounts,
  type RunSummary,
  type RunTotals,
} from '../pipeline/summary.ts';
import type { Deployment } from './deployment.ts';
import { defineOpsTable } from './ops-table.ts';

/** What a run in validate mode would have done. Other runs have none of these. */
interface TrialCounts {
  readonly wouldWrite?: number;
  readonly wouldQuarantine?: number;
  readonly wouldDelete?: number;
}

/** A line of `steplake runs`. As in a summary, `startedAt` is that of the latest pass. */
export interface ListedRun extends Omit<RunSummary, 'entities'> {
  readonly runStartedAt: string;
  readonly totals: RunTotals & TrialCounts;
}

const PARALLEL_READS = 8;

/** The summary of a run's latest pass. */
export async function showRun(deployment: Deployment, idOrLast: string): Promise<RunSummary> {
  return summarize(await RunRecords.find(deployment.ledger, idOrLast), deployment);
}

/** The latest pass of each run, the latest run first. */
export async function recentRuns(deployment: Deployment, limit: number): Promise<RunSummary[]> {
  const ids = await listRuns(deployment.ledger, limit);
  return pMap(ids, (id) => summarize(new RunRecords(deployment.ledger, id), deployment), {
    concurrency: PARALLEL_READS,
  });
}

/** The runs as `steplake runs` lists them, the latest first. */
export async function listedRuns(deployment: Deployment, limit: number): Promise<ListedRun[]> {
  const toListed = async ({ entities: _entities, ...run }: RunSummary): Promise<ListedRun> => ({
    ...run,
    runStartedAt: (await new RunRecords(deployment.ledger, run.runId).run()).startedAt,
    totals: asStored(run.totals, run.mode),
  });
  return pMap(await recentRuns(deployment, limit), toListed, { concurrency: PARALLEL_READS });
}

/** A summary counts what validation would have stored. The history counts what was stored. */
function asStored<Counts extends RowCounts>(counts: Counts, mode: RunMode): Counts & TrialCounts {
  if (mode !== 'validate') return counts;
  return {
    ...counts,
    rowsWritten: 0,
    rowsQuarantined: 0,
    rowsDeleted: 0,
    wouldWrite: counts.rowsWritten,
    wouldQuarantine: counts.rowsQuarantined,
    wouldDelete: counts.rowsDeleted,
  };
}

const COLUMNS = {
  run_id: 'varchar',
  pass: 'integer',
  mode: 'varchar',
  as_of: 'timestamptz',
  run_status: 'varchar',
  entity: 'varchar',
  status: 'varchar',
  reason: 'varchar',
  attempts: 'integer',
  started_at: 'timestamptz',
  finished_at: 'timestamptz',
  duration_seconds: 'double',
  rows_read: 'bigint',
  rows_written: 'bigint',
  rows_quarantined: 'bigint',
  rows_superseded: 'bigint',
  rows_unchanged: 'bigint',
  rows_deleted: 'bigint',
  pass_rate: 'double',
  quality: 'varchar',
  write_mode: 'varchar',
  accepted_below_threshold: 'boolean',
  error_name: 'varchar',
  error_message: 'varchar',
  bytes_fetched: 'bigint',
  run_started_at: 'timestamptz',
  would_write: 'bigint',
  would_quarantine: 'bigint',
  would_delete: 'bigint',
  rows_erased: 'bigint',
};

/** Creates `ops.runs`: one row per entity per pass. */
export async function defineRunsTable(workspace: Workspace, deployment: Deployment): Promise<void> {
  const { ledger } = deployment;
  const rowsOf = async (runId: string): Promise<object[]> => {
    const records = new RunRecords(ledger, runId);
    const [run, passes] = await Promise.all([records.run(), records.passes()]);
    const summaries = await Promise.all(passes.map((pass) => summarize(records, deployment, pass)));
    return summaries.flatMap((summary) => toRows(summary, run.startedAt));
  };
  const rows = await pMap((await listRuns(ledger)).reverse(), rowsOf, {
    concurrency: PARALLEL_READS,
  });
  await defineOpsTable(workspace, 'runs', COLUMNS, rows.flat());
}

function toRows(
  { runId, pass, mode, asOf, status: runStatus, entities }: RunSummary,
  runStartedAt: string,
): object[] {
  return entities.map(({ error, ...entity }) => {
    // A skipped entity's summary repeats an earlier pass's rows, which a sum must count once.
    const repeats = entity.status === 'skipped' && !isStopped(entity);
    const own = repeats ? { ...entity, ...NO_ROWS, rowsErased: 0, bytesFetched: 0 } : entity;
    return {
      runId,
      pass,
      mode,
      asOf,
      runStatus,
      runStartedAt,
      errorName: error?.name,
      errorMessage: error?.message,
      ...asStored(own, mode),
    };
  });
}

function isStopped({ reason, attempts }: EntitySummary): boolean {
  return reason === 'aborted' && attempts > 0;
}

/** The parameters that a run was given. A run that is not on record yet has none. */
export function paramsOfRun(
  { ledger }: Deployment,
  runId: string,
): Promise<GivenParams | undefined> {
  return new RunRecords(ledger, runId).run().then(
    ({ params }) => params,
    () => undefined,
  );
}
