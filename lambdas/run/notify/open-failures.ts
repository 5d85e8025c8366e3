// What runs have left undone, kept so that the run which does that work can say so.

import { nodeOf, type Plan } from '../../../pipeline/plan.ts';
import { isComplete, type RunSummary } from '../../../pipeline/summary.ts';
import { PIPELINE_PARTITION, update } from '../../ledger/ledger.ts';
import type { RunRecord } from '../../ledger/records.ts';
import { coversScope, type Failure, leavesOwed, type MendingSources } from './mended.ts';

export interface OpenFailure extends Failure {
  readonly at: string;
}

export interface OpenFailures {
  readonly open: readonly OpenFailure[];
  /** Those that the latest pass to change this record has mended. */
  readonly mended: readonly OpenFailure[];
  /** That pass, so that a repeated call gets the same answer. */
  readonly changedBy: string;
}

const KEY = { partition: PIPELINE_PARTITION, id: 'open-failures' };
// A failure takes at most 300 bytes, the record has two lists, and an item holds 400 KB.
const MAX_REMEMBERED = 500;
// As long as a dead letter is kept. Otherwise a backfill that was given up would be named for ever.
export const REMEMBERED_MS = 14 * 86_400_000;

/** Adds what a pass left undone, and takes out what it has done. */
export async function trackFailures(
  sources: MendingSources & { readonly plan: Plan },
  run: RunRecord,
  summary: RunSummary,
): Promise<Omit<OpenFailures, 'changedBy'>> {
  const changedBy = `${run.runId}/${summary.pass}`;
  const added = failuresOf(run, summary);
  const isMended = mendedBy(sources, run, summary);
  const undone = new Set(added.map(({ entity }) => entity));
  const isRepeated = (failure: OpenFailure): boolean =>
    undone.has(failure.entity) && coversScope(run, failure);
  const isRecent = ({ at }: OpenFailure): boolean => Date.now() - Date.parse(at) < REMEMBERED_MS;

  const record = await update<OpenFailures>(sources.ledger, KEY, async (before) => {
    const open = before?.open ?? [];
    if (before?.changedBy === changedBy || open.length + added.length === 0) return undefined;
    const mended: OpenFailure[] = [];
    for (const one of open) if (await isMended(one)) mended.push(one);
    const kept = open.filter((one) => !mended.includes(one) && !isRepeated(one) && isRecent(one));
    return {
      open: [...kept, ...added].slice(-MAX_REMEMBERED),
      mended,
      changedBy,
    };
  });
  return record?.changedBy === changedBy ? record : { open: [], mended: [] };
}

function failuresOf({ runId, mode, from, to }: RunRecord, summary: RunSummary): OpenFailure[] {
  if (summary.status === 'succeeded') return [];
  const failure = { runId, mode, from, to, at: new Date().toISOString() };
  const undone = summary.entities.filter((entity) => !isComplete(entity));
  return undone.length > 0 ? undone.map(({ entity }) => ({ ...failure, entity })) : [failure];
}

function mendedBy(
  sources: MendingSources & { readonly plan: Plan },
  run: RunRecord,
  { status, entities }: RunSummary,
): (failure: OpenFailure) => Promise<boolean> {
  // An effect that is only listed is complete for this run, and has not been performed.
  const done = new Set(
    entities
      .filter((entity) => isComplete(entity) && entity.reason !== 'listed')
      .map(({ entity }) => entity),
  );
  // These skips settle the run's own work, and do nothing about another run's failure.
  const passedOver = new Set(
    entities
      .filter(({ reason }) => reason === 'checkpoint' || reason === 'superseded')
      .map(({ entity }) => entity),
  );
  return async (failure) => {
    const { runId, entity } = failure;
    if (!entity || !nodeOf(sources.plan, entity)) return status === 'succeeded';
    if (runId !== run.runId && passedOver.has(entity)) return false;
    return (
      done.has(entity) && coversScope(run, failure) && !(await leavesOwed(sources, run, failure))
    );
  };
}
