import type { EntityKey } from '../../pipeline/names.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { reselectEntities } from '../../pipeline/selection.ts';
import type { RosterEntry, RunRecord } from '../ledger/records.ts';

/**
 * The entities that a run covers under today's Plan: those that its selection now gives, and those
 * that it covered before, under their present names. Removed ones stay, to be reported as such.
 */
export function rosterOf(
  plan: Plan,
  run: RunRecord,
  before: readonly RosterEntry[],
): RosterEntry[] {
  const covered = new Set<EntityKey | undefined>([
    ...before.map(({ entity }) => entity),
    ...reselectEntities(plan, run).map(({ key }) => key),
  ]);
  const known = new Set(plan.entities.flatMap(({ key, renamedFrom }) => [key, renamedFrom]));
  return [
    ...plan.entities
      .filter(({ key, renamedFrom }) => covered.has(key) || covered.has(renamedFrom))
      .map(({ key, write }) => ({ entity: key, writeMode: write.mode })),
    ...before.filter(({ entity }) => !known.has(entity)),
  ];
}
