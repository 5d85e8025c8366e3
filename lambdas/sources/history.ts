// An append, a merge or an scd2 that takes a query's whole result each time can come to hold rows
// that its inputs no longer give. Those are its history, and no rebuild can bring them back.

import type { EntityPlan } from '../../pipeline/plan.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import type { History, Progress } from '../lake/table-state.ts';

/** The history after a load that left `unaccounted` stored rows which its result did not give. */
export function historyAfter(
  { write, definitionHash }: Pick<EntityPlan, 'write' | 'definitionHash'>,
  before: History | undefined,
  { unaccounted, inputLostRows }: { unaccounted: number; inputLostRows?: boolean },
): History {
  // The keys that a new filter leaves out are still in the input, so they are no history.
  const redefined = before !== undefined && before.definitionHash !== definitionHash;
  const filtered =
    redefined && !inputLostRows && !recordsEachLoad(write)
      ? unaccounted - before.rows
      : (before?.filteredOut ?? 0);
  const filteredOut = Math.min(Math.max(filtered, 0), unaccounted);
  return { rows: unaccounted - filteredOut, filteredOut, definitionHash };
}

/** Whether a rebuild may lose rows. */
export function holdsHistory(
  write: Pick<EntityPlan['write'], 'mode'>,
  { history, clock, positions }: Progress,
  { clockMoved = false }: { clockMoved?: boolean } = {},
): boolean {
  // Format 1 kept no count, so any of its tables that has read something may hold some.
  if (!history) return positions !== undefined;
  return history.rows > 0 || (recordsEachLoad(write) && clock !== undefined && clockMoved);
}

function recordsEachLoad(write: Pick<EntityPlan['write'], 'mode'>): boolean {
  const { keepsRepeats, keepsVersions } = writeTraits(write);
  return keepsRepeats || keepsVersions;
}
