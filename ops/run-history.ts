import pMap from 'p-map';
import { listRuns, RunRecords } from '../lambdas/ledger/run-records.ts';
import { summarize } from '../lambdas/run/summarize.ts';
import type { Workspace } from '../lambdas/sql/workspace.ts';
import { NO_ROWS, type RunSummary } from '../pipeline/summary.ts';
import type { Deployment } from './deployment.ts';
import { defineOpsTable } from './ops-table.ts';

type RunSource = Pick<Deployment, 'ledger' | 'executions'>;

const PARALLEL_READS = 8;

/** The summary of a run's latest pass. */
export async function showRun(
  { ledger, executions }: RunSource,
  idOrLast: string,
): Promise<RunSummary> {
  return summarize(await RunRecords.find(ledger, idOrLast), executions);
}

/** The latest pass of each run, the latest run first. */
export async function recentRuns(
  { ledger, executions }: RunSource,
  limit: number,
): Promise<RunSummary[]> {
  const ids = await listRuns(ledger, limit);
  return pMap(ids, (id) => summarize(new RunRecords(ledger, id), executions), {
    concurrency: PARALLEL_READS,
  });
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
};

/** Creates `ops.runs`: one row per entity per pass. */
export async function defineRunsTable(
  workspace: Workspace,
  { ledger, executions }: RunSource,
): Promise<void> {
  const passesOf = async (runId: string): Promise<RunSummary[]> => {
    const records = new RunRecords(ledger, runId);
    return Promise.all(
      (await records.passes()).map((pass) => summarize(records, executions, pass)),
    );
  };
  const passes = await pMap((await listRuns(ledger)).reverse(), passesOf, {
    concurrency: PARALLEL_READS,
  });
  await defineOpsTable(workspace, 'runs', COLUMNS, passes.flat().flatMap(toRows));
}

function toRows({ runId, pass, mode, asOf, status: runStatus, entities }: RunSummary): object[] {
  return entities.map(({ error, ...entity }) => ({
    runId,
    pass,
    mode,
    asOf,
    runStatus,
    errorName: error?.name,
    errorMessage: error?.message,
    ...entity,
    // A skipped entity's summary repeats an earlier pass's rows, which a sum must count once.
    ...(entity.status === 'skipped' && { ...NO_ROWS, bytesFetched: 0 }),
  }));
}
