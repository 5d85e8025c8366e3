import { FRESHNESS, type NodeKey } from '../../../pipeline/names.ts';
import { isBackfill } from '../../../pipeline/run-options.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import type { Outcome, RunRecord } from '../../ledger/records.ts';
import { listRuns, RunRecords } from '../../ledger/run-records.ts';
import { inspectorOf, type TaskInspectors } from '../../protocol/task-inspector.ts';
import type { DeadLetter } from './outbox.ts';

export interface MendingSources {
  readonly ledger: Ledger;
  readonly taskInspectors: TaskInspectors;
}

// A queue keeps a letter for 14 days, which is this many hourly runs and some to spare.
export const RUNS_SEARCHED = 500;

/** Makes a test of whether a later pass, or a later run, has done what a letter's run left undone. */
export async function mendedTest(
  sources: MendingSources,
): Promise<(letter: DeadLetter) => Promise<boolean>> {
  const { ledger } = sources;
  const newestFirst = await listRuns(ledger, RUNS_SEARCHED);
  const known = new Map<string, Promise<[RunRecord, Outcome[]]>>();
  const read = (runId: string): Promise<[RunRecord, Outcome[]]> => {
    const records = new RunRecords(ledger, runId);
    known.set(runId, known.get(runId) ?? Promise.all([records.run(), records.outcomes()]));
    return known.get(runId) as Promise<[RunRecord, Outcome[]]>;
  };

  return async ({ runId, pass, entity, failedAt }) => {
    const [failedRun] = await read(runId);
    for (const candidate of [runId, ...newestFirst]) {
      const [run, outcomes] = await read(candidate);
      if (run.startedAt < failedRun.startedAt) return false;
      const succeeded = outcomes.some(
        (o) => o.entity === entity && o.status === 'succeeded' && o.finishedAt > failedAt,
      );
      // A later pass may have succeeded without the entity, or run it under a new name.
      if (
        run.runId === runId &&
        !wasOnlyListed(outcomes, entity) &&
        (await new RunRecords(ledger, runId).hasSucceededSince(pass))
      )
        return true;
      const failure = { ...failedRun, entity };
      if (succeeded && coversScope(run, failure)) return !(await leavesOwed(sources, run, failure));
    }
    return false;
  };
}

/** What a run left undone. It has no entity when the execution failed and no entity did. */
export type Failure = Pick<RunRecord, 'runId' | 'mode' | 'from' | 'to'> & {
  readonly entity?: NodeKey;
};

/** Whether a run is the failed one, or is asked for all that the failed one was. */
export function coversScope(run: RunRecord, failure: Failure): boolean {
  return run.runId === failure.runId || doesTheWorkOf(run, failure);
}

/** Whether another run's success at the entity still leaves some of the failed run's work to do. */
export async function leavesOwed(
  sources: MendingSources,
  run: RunRecord,
  { runId, entity }: Failure,
): Promise<boolean> {
  return entity !== undefined && run.runId !== runId && isStillOwed(sources, runId, entity);
}

/** An effect's query may go by the clock or a parameter, so another run can succeed on other keys. */
export async function isStillOwed(
  { ledger, taskInspectors }: MendingSources,
  runId: string,
  node: NodeKey,
): Promise<boolean> {
  return (await inspectorOf(taskInspectors, node)?.isOwed?.(ledger, node, runId)) ?? false;
}

/** A pass that lists an effect can succeed, and has done none of its work. */
function wasOnlyListed(outcomes: readonly Outcome[], entity: Outcome['entity']): boolean {
  return outcomes.findLast((outcome) => outcome.entity === entity)?.reason === 'listed';
}

/**
 * An ordinary run does not fix a failed refresh or backfill, and a run in validate mode mends
 * nothing.
 */
export function doesTheWorkOf(
  run: RunRecord,
  failed: Pick<RunRecord, 'mode' | 'from' | 'to'> & { readonly entity?: NodeKey },
): boolean {
  if (run.mode === 'validate') return false;
  // Freshness is measured in the same way by a run of any mode or range.
  if (run.mode === 'full-refresh' || failed.entity === FRESHNESS) return true;
  return (
    failed.mode !== 'full-refresh' &&
    (!isBackfill(failed) || (run.from === failed.from && run.to === failed.to))
  );
}
