import type { Command } from 'commander';
import { Backlog } from '../../lambdas/ledger/backlog.ts';
import { type HandoffRecord, Inbox, placeOf } from '../../lambdas/ledger/inbox.ts';
import type { Ledger } from '../../lambdas/ledger/ledger.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { type Plan, tasksOf } from '../../pipeline/plan.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

interface HandoffView extends HandoffRecord {
  readonly node: NodeKey;
  readonly direction: 'to' | 'from';
  readonly peer: string;
  readonly status: 'waiting' | 'admitted' | 'taken';
  readonly error?: string;
}

export function handoffsCommand(program: Command): void {
  subcommand(
    program,
    'handoffs',
    'list the table versions that wait to be delivered or taken, and the latest',
  )
    .option('--all', 'the earlier ones too')
    .action((options: CommonOptions & { all?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const plan = await deployment.plan();
        const series = [
          ...(await outgoing(deployment.ledger, plan)),
          ...(await incoming(deployment.ledger, plan)),
        ];
        const isOurs = ({ direction, status }: HandoffView): boolean =>
          status === (direction === 'to' ? 'waiting' : 'admitted');
        const views = series.flatMap((one) =>
          one.filter((view) => options.all || isOurs(view) || view === one.at(-1)),
        );
        printResult(options, views, () =>
          views.length > 0 ? formatViews(views) : 'Nothing has been handed over.',
        );
      }),
    );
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

function formatViews(views: readonly HandoffView[]): string {
  return formatTable(
    [
      { title: 'id', cell: ({ id }) => id },
      { title: 'handoff', cell: ({ node, direction, peer }) => `${node} ${direction} ${peer}` },
      { title: 'version', right: true, cell: ({ version }) => String(version) },
      { title: 'correlation id', cell: ({ correlationId }) => correlationId },
      { title: 'status', cell: ({ status, error }) => (error ? `${status}: ${error}` : status) },
    ],
    views,
  );
}
