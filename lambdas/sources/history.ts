// An append, a merge or an scd2 that takes a query's whole result each time can come to hold rows
// that its inputs no longer give. Those are its history, and no rebuild can bring them back.

import type { EntityPlan } from '../../pipeline/plan.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import type { History, Progress } from '../lake/table-state.ts';

/** The history after a load that left `unaccounted` stored rows which its result did not restate. */
export function historyAfter(
  { write, definitionHash }: Pick<EntityPlan, 'write' | 'definitionHash'>,
  before: History | undefined,
  unaccounted: number,
): History {
  // The keys that a new filter leaves out are still in the input, so they are no history.
  const redefined = before !== undefined && before.definitionHash !== definitionHash;
  const excused =
    redefined && !recordsEachLoad(write) ? unaccounted - before.rows : (before?.excused ?? 0);
  const stillExcused = Math.min(Math.max(excused, 0), unaccounted);
  return { rows: unaccounted - stillExcused, excused: stillExcused, definitionHash };
}

/** Whether a rebuild would lose rows. `clock` is the logical time that it would be computed for. */
export function holdsHistory(
  write: Pick<EntityPlan['write'], 'mode'>,
  { history, clock: computedFor }: Progress,
  clock: string | undefined = computedFor,
): boolean {
  // Format 1 kept no count, so its tables are judged by their mode.
  if (!history) return recordsEachLoad(write);
  const clockMoved = computedFor !== undefined && clock !== computedFor;
  return history.rows > 0 || (recordsEachLoad(write) && clockMoved);
}

function recordsEachLoad(write: Pick<EntityPlan['write'], 'mode'>): boolean {
  const { keepsRepeats, keepsVersions } = writeTraits(write);
  return keepsRepeats || keepsVersions;
}
