import type { Command } from 'commander';
import { type HandoffView, listHandoffs } from '../../ops/handoffs.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function handoffsCommand(program: Command): void {
  subcommand(
    program,
    'handoffs',
    'list the table versions that are handed to or from other pipelines',
  )
    .option('--all', 'also list earlier handoffs that are complete')
    .action((options: CommonOptions & { all?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const views = await listHandoffs(deployment, options);
        printResult(options, views, () =>
          views.length > 0 ? formatViews(views) : 'Nothing has been handed over.',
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
