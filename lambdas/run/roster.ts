import type { NodeKey } from '../../pipeline/names.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { planNodes } from '../../pipeline/plan.ts';
import { reselectNodes } from '../../pipeline/selection.ts';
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
  const covered = new Set<NodeKey | undefined>([
    ...before.map(({ entity }) => entity),
    ...reselectNodes(plan, run).map(({ key }) => key),
  ]);
  const known = new Set(planNodes(plan).flatMap(({ key, renamedFrom }) => [key, renamedFrom]));
  return [
    ...planNodes(plan)
      .filter(({ key, renamedFrom }) => covered.has(key) || covered.has(renamedFrom))
      .map((node) => ({
        entity: node.key,
        writeMode: node.kind === 'entity' ? node.write.mode : undefined,
      })),
    ...before.filter(({ entity }) => !known.has(entity)),
  ];
}
