import type { HandoffPlan } from '../../pipeline/plan.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { ObjectStore } from '../store/object-store.ts';

export interface Subscriber {
  readonly ledger: Ledger;
  /** Starts a run, unless this handoff has. Absent locally, where nothing triggers a run. */
  wake?(handoffId: string): Promise<void>;
}

/** How a pipeline reaches those that it hands to, and those that it takes from. */
export interface Peers {
  withSubscriber<Result>(
    handoff: HandoffPlan,
    work: (subscriber: Subscriber) => Promise<Result>,
  ): Promise<Result>;
  lakeAt(location: string): ObjectStore;
}
