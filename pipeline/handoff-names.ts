// The upstream's worker, the subscriber's ledger and the construct's grants must agree on these.

import { type NodeKey, nameOf } from './names.ts';
import type { Plan } from './plan.ts';

/** `pipeline.handoff`, as a subscriber's entity names it. */
export function handoffName({ name }: Pick<Plan, 'name'>, handoff: NodeKey): string {
  return `${name}.${nameOf(handoff)}`;
}

/** Where the subscriber's ledger keeps what it has admitted under that name. */
export function inboxPartition(from: string): string {
  return `inbox#${from}`;
}
