import type { NodeKey } from '../../pipeline/names.ts';
import { NO_ROWS, type SkipReason } from '../../pipeline/summary.ts';
import { listSome } from '../../pipeline/text.ts';
import type { Outcome } from '../ledger/records.ts';
import type { Pass } from './pass.ts';

export function breakerCause(openedBy: readonly NodeKey[]): string {
  return `the breaker is open, as ${listSome(openedBy)} failed in a row`;
}

export const DEADLINE_CAUSE = 'the run reached its deadline';

/** Records an entity that this pass makes no attempt at. What earlier passes loaded still counts. */
export async function recordSkip(
  pass: Pass,
  entity: NodeKey,
  why: { reason: SkipReason; cause: string },
  earlier?: Outcome,
): Promise<Outcome> {
  const {
    counts = NO_ROWS,
    bytesFetched,
    warnings = [],
    dataVersion,
    quality,
    acceptedBelowThreshold,
    skippedFiles,
    handoff,
    refresh,
  } = earlier ?? {};
  const { value, created } = await pass.records.createOutcome({
    entity,
    pass: pass.number,
    status: 'skipped',
    ...why,
    attempts: 0,
    finishedAt: new Date().toISOString(),
    counts,
    bytesFetched,
    dataVersion,
    ...(why.reason === 'checkpoint'
      ? { warnings, quality, acceptedBelowThreshold, skippedFiles, handoff, refresh }
      : { warnings: [] }),
  });
  const level = why.reason === 'checkpoint' || why.reason === 'disabled' ? 'info' : 'warn';
  if (created) pass.log({ level, entity, message: `skipped (${why.reason}): ${why.cause}` });
  return value;
}
