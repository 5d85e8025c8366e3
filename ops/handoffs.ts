import { Backlog } from '../lambdas/ledger/backlog.ts';
import { type HandoffRecord, Inbox, placeOf } from '../lambdas/ledger/inbox.ts';
import type { Ledger } from '../lambdas/ledger/ledger.ts';
import type { NodeKey } from '../pipeline/names.ts';
import { type Plan, tasksOf } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';

export interface HandoffView extends HandoffRecord {
  readonly node: NodeKey;
  readonly direction: 'to' | 'from';
  readonly peer: string;
  readonly status: 'waiting' | 'admitted' | 'taken';
  readonly error?: string;
}

/** The versions that this pipeline has yet to deliver or take, and the latest of each handoff. */
export async function listHandoffs(
  deployment: Deployment,
  { all, plan: compiled }: { all?: boolean; plan?: Plan },
): Promise<HandoffView[]> {
  const plan = compiled ?? (await deployment.plan());
  const series = [
    ...(await outgoing(deployment.ledger, plan)),
    ...(await incoming(deployment.ledger, plan)),
  ];
  return series.flatMap((views) =>
    views.filter((view) => all || isPending(view) || view === views.at(-1)),
  );
}

export function isPending({ direction, status }: HandoffView): boolean {
  return status === (direction === 'to' ? 'waiting' : 'admitted');
}

function outgoing(ledger: Ledger, plan: Plan): Promise<HandoffView[][]> {
  return Promise.all(
    tasksOf(plan, 'handoff').map(async ({ key, to }) => {
      const backlog = new Backlog(ledger, key);
      const [published, admitted, failure] = await Promise.all([
        backlog.published(),
        backlog.admittedUpTo(),
        backlog.lastFailure(),
      ]);
      return published.map((handoff): HandoffView => {
        const waits = handoff.number > admitted;
        const error =
          waits && failure && failure.at >= handoff.publishedAt ? failure.message : undefined;
        return {
          ...handoff,
          node: key,
          direction: 'to',
          peer: to,
          status: waits ? 'waiting' : 'admitted',
          error,
        };
      });
    }),
  );
}

function incoming(ledger: Ledger, plan: Plan): Promise<HandoffView[][]> {
  return Promise.all(
    plan.entities.map(async ({ key, source }) => {
      if (source.kind !== 'handoff') return [];
      const inbox = new Inbox(ledger, source.from);
      const taken = await inbox.takenUpTo();
      return (await inbox.all()).map(
        (handoff): HandoffView => ({
          ...handoff,
          node: key,
          direction: 'from',
          peer: source.from,
          status: placeOf(handoff) > taken ? 'admitted' : 'taken',
        }),
      );
    }),
  );
}
