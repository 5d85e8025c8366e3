import { groupBy } from '../../pipeline/group-by.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import { describeWork, sumCounts } from '../../pipeline/summary.ts';
import { count } from '../../pipeline/text.ts';
import type { HistoryPoint } from './model.ts';
import { RUNS_LISTED } from './run-reader.ts';
import { finishOf, type Turn } from './standing.ts';
import { workStatus } from './statuses.ts';

/** One point for each run that succeeded or failed at a node. `turns` has the latest first. */
export function historyOf(turns: readonly Turn[]): HistoryPoint[] {
  const ended = turns.filter(({ work }) => work.status === 'succeeded' || work.status === 'failed');
  const byRun = [...groupBy(ended, ({ pass }) => pass.run.runId)].slice(0, RUNS_LISTED);
  return byRun.map(([runId, own]) => {
    // Each pass's counts cover the whole run so far, and its time only itself.
    const latest = own[0] as Turn;
    return {
      ...sumCounts([latest.work]),
      runId,
      at: finishOf(latest),
      status: workStatus(latest.work, latest.pass),
      seconds: own.reduce((sum, { work }) => sum + work.durationSeconds, 0),
      bytesFetched: latest.work.bytesFetched,
      how: howOf(latest),
    };
  });
}

function howOf({ work, pass: { run } }: Turn): string {
  const { entity, table, refresh, error, rowsRead, rowsDeleted } = work;
  if (error) return `It failed with ${error.name}.`;
  if (!table) return describeWork(entity, work);
  if (refresh?.kind === 'full') return `Recomputed whole, because ${refresh.reason}.`;
  if (refresh)
    return `Refreshed incrementally: ${refresh.reason}. It recomputed ${count(refresh.rowsRecomputed, 'row')}.`;
  if (run.mode === 'full-refresh') return 'Rebuilt, because the run was a full refresh.';
  if (isBackfill(run)) return 'A range was loaded again, because the run was a range backfill.';
  return rowsRead + rowsDeleted > 0
    ? `Loaded by ${work.writeMode}, because it had new input.`
    : 'Left as it was, because it had no new rows to load.';
}
