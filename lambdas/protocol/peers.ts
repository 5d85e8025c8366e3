import type { HandoffPlan } from '../../pipeline/plan.ts';
import type { Ledger } from '../ledger/ledger.ts';
import type { ObjectStore } from '../store/object-store.ts';

export interface Subscriber {
  readonly ledger: Ledger;
  /**
   * Starts a run of the subscriber, at most once for each handoff. It is absent locally, where
   * nothing triggers a run.
   */
  wake?(handoffId: string): Promise<void>;
}

/** How a pipeline reaches its subscribers, and the lakes of the pipelines that it subscribes to. */
export interface Peers {
  withSubscriber<Result>(
    handoff: HandoffPlan,
    work: (subscriber: Subscriber) => Promise<Result>,
  ): Promise<Result>;
  lakeAt(location: string): ObjectStore;
}
