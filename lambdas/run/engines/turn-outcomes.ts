import { lakeToWrite } from '../../lake/lakes.ts';
import { abandon, writerId } from '../../lake/receipts.ts';
import { Table } from '../../lake/table.ts';
import { createOnce, type Ledger, sortable } from '../../ledger/ledger.ts';
import type { RunRecord } from '../../ledger/records.ts';
import { RunRecords } from '../../ledger/run-records.ts';
import type { Lakes } from '../../protocol/lakes.ts';
import type { StepResult } from '../../protocol/step.ts';
import type { Assignment, Turn } from './engine-registry.ts';

/**
 * `handed over` comes from an engine that is shutting down. It uses up neither an attempt nor a
 * failover.
 */
export type TurnResult =
  Exclude<StepResult, { outcome: 'more' }> | 'timed out' | 'lost' | 'handed over';

/**
 * How a turn ended. It is written once, so an engine that was declared lost cannot report later.
 */
export interface TurnOutcome {
  readonly engine: string;
  readonly attempt: number;
  readonly turn: number;
  readonly how: TurnResult;
}

function prefixOf({ pass, entity }: Pick<Turn, 'pass' | 'entity'>): string {
  return `ending#${sortable(pass)}#${entity}#`;
}

/** The turns' outcomes over all of the entity's attempts in the pass, the oldest first. */
export function turnOutcomesOf(
  ledger: Ledger,
  turn: Pick<Turn, 'runId' | 'pass' | 'entity'>,
): Promise<TurnOutcome[]> {
  return new RunRecords(ledger, turn.runId).list(prefixOf(turn));
}

/** Records how the turn ended, unless that is recorded already, and gives the stored outcome. */
export async function endTurn(
  ledger: Ledger,
  assignment: Assignment,
  how: TurnResult,
): Promise<TurnOutcome> {
  const { runId, engine, attempt, turn } = assignment;
  const key = new RunRecords(ledger, runId).key(
    `${prefixOf(assignment)}${sortable(attempt)}#${sortable(turn)}`,
  );
  return (await createOnce(ledger, key, { engine, attempt, turn, how })).value;
}

/** Prevents this turn of the attempt from committing. Call it before the next turn is placed. */
export async function fenceAttempt(
  lakes: Lakes,
  run: RunRecord,
  { pass, entity, attempt, turn }: Turn,
): Promise<void> {
  await abandon(
    await Table.open(lakeToWrite(lakes, run, pass), entity),
    writerId(run.runId, pass, attempt, turn),
  );
}
