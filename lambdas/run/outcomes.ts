import { type Attempt, attemptSucceeded, type LogEntry } from '../../pipeline/log.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { describeWork, NO_ROWS, type SkipReason } from '../../pipeline/summary.ts';
import { listSome } from '../../pipeline/text.ts';
import type { LoadReport, Outcome } from '../ledger/records.ts';
import { type Pass, policyOf } from './pass.ts';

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

/** Records an entity that had nothing to do. The look at its tables counts as its one attempt. */
export async function recordIdle(
  pass: Pass,
  entity: EntityPlan,
  report: LoadReport & Pick<Outcome, 'startedAt' | 'basis'>,
): Promise<Outcome> {
  const { value, created } = await pass.records.createOutcome({
    ...report,
    entity: entity.key,
    pass: pass.number,
    status: 'succeeded',
    attempts: 1,
    finishedAt: new Date().toISOString(),
  });
  const { attempts } = policyOf(pass, entity);
  if (created) pass.log(successEntry(entity.key, { attempt: 1, attempts }, report));
  return value;
}

export function successEntry(entity: NodeKey, attempt: Attempt, report: LoadReport): LogEntry {
  const entry = attemptSucceeded(attempt);
  const work = describeWork(entity, { ...report.counts, ...report });
  const caveat = report.effects?.failed ? ' (those failed earlier, and are not tried again)' : '';
  return { ...entry, entity, message: `${entry.message}: ${work}${caveat}` };
}

/** The rows that met the rules. A refused step's count too, though none was written or quarantined. */
export function rowsJudged({ counts, refused }: Outcome): { rowsRead: number; rowsFailed: number } {
  return {
    rowsRead: counts.rowsRead + (refused?.rowsRead ?? 0),
    rowsFailed: counts.rowsQuarantined + (refused?.rowsFailed ?? 0),
  };
}
