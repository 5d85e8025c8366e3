// Which entities the next Map state gets. It reads and writes nothing itself.
import pMap from 'p-map';
import { groupBy } from '../../pipeline/group-by.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { type PlanNode, predecessorsOf } from '../../pipeline/plan.ts';
import { PARALLEL_RECORDS } from './pass-outcomes.ts';

// With names of the greatest length, this many items take a third of a state's 256 KiB.
export const MAX_ITEMS = 200;

export interface WaveFacts {
  /** The plan's nodes, the earliest wave first. */
  readonly nodes: readonly PlanNode[];
  readonly selected: ReadonlySet<NodeKey>;
  /** Whether the pass has an outcome for a node. It must include those that `admit` has settled. */
  readonly isSettled: (key: NodeKey) => boolean;
  /** The nodes that have failed and not succeeded since, the most recent failure last. */
  readonly failing: readonly NodeKey[];
  /** 0 means that there is no breaker. */
  readonly maxConsecutiveFailures: number;
}

/**
 * Gives the earliest wave that has work, with the entities that failed last time at its end. If
 * those could open the breaker by themselves, they wait until all other work is done. Otherwise
 * they would keep the later waves from ever running.
 *
 * `admit` is called for each node whose predecessors are settled. It gives the node's work, or
 * settles the node and gives undefined.
 */
export async function chooseWave<Work extends { readonly entity: PlanNode }>(
  { nodes, selected, isSettled, failing, maxConsecutiveFailures }: WaveFacts,
  admit: (node: PlanNode) => Promise<Work | undefined>,
): Promise<Work[]> {
  const failureOrder = new Map(failing.map((key, index) => [key, index]));
  const rankOf = ({ key }: PlanNode): number => failureOrder.get(key) ?? -1;
  const failedBefore = ({ key }: PlanNode): boolean => failureOrder.has(key);
  const isDue = (node: PlanNode): boolean => selectedPredecessors(node, selected).every(isSettled);
  const open = nodes.filter(({ key }) => selected.has(key) && !isSettled(key));
  const couldOpenBreaker =
    maxConsecutiveFailures > 0 &&
    open.filter((node) => failedBefore(node) && isDue(node)).length >= maxConsecutiveFailures;

  let postponed: Work[] = [];
  // One wave at a time, so that a node settled in one wave makes its dependants due in the next.
  for (const wave of groupBy(open, (node) => node.wave).values()) {
    const due = wave.filter(isDue).sort((a, b) => rankOf(a) - rankOf(b));
    const ready: Work[] = [];
    while (due.length > 0 && ready.length < MAX_ITEMS) {
      const admitted = await pMap(due.splice(0, MAX_ITEMS - ready.length), admit, {
        concurrency: PARALLEL_RECORDS,
      });
      ready.push(...admitted.filter((work) => work !== undefined));
    }
    const chosen = couldOpenBreaker ? ready.filter(({ entity }) => !failedBefore(entity)) : ready;
    if (chosen.length > 0) return chosen;
    if (postponed.length === 0) postponed = ready;
  }
  return postponed;
}

export function selectedPredecessors(node: PlanNode, selected: ReadonlySet<NodeKey>): NodeKey[] {
  return predecessorsOf(node).filter((key) => selected.has(key));
}
