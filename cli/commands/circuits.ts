import type { Command } from 'commander';
import { type CircuitView, listCircuits, resetCircuits } from '../../ops/circuits.ts';
import { listSome, shellWord } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  type DecisionOptions,
  decisionCommand,
  decisionNow,
  subcommand,
  targetFlags,
  withDeployment,
} from '../command.ts';
import { formatTime } from '../display/format.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function circuitsCommand(program: Command): void {
  const circuits = program
    .command('circuits')
    .description('list or reset circuits, which pause calls to a service that keeps failing');

  subcommand(circuits, 'list', 'list the circuits (the default)', { isDefault: true }).action(
    (options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const views = await listCircuits(deployment.ledger, await deployment.plan());
        printResult(options, views, () =>
          views.length > 0
            ? formatCircuits(views, targetFlags(command))
            : 'No extractor or effect names a dependency, so there are no circuits.',
        );
      }),
  );

  decisionCommand(
    circuits,
    'reset <dependencies...>',
    'close these circuits without waiting for their cool-down',
  ).action((names: string[], options: DecisionOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      await resetCircuits(
        deployment.ledger,
        await deployment.plan(),
        names,
        decisionNow(options.by),
      );
      printResult(
        options,
        { reset: names },
        () => `Reset ${names.join(', ')}. The next call goes through.`,
      );
    }),
  );
}

function formatCircuits(views: readonly CircuitView[], flags: string): string {
  const table = formatTable(
    [
      { title: 'dependency', cell: ({ dependency }) => dependency },
      { title: 'state', cell: ({ state }) => state },
      {
        title: 'failures',
        right: true,
        cell: ({ failures, opensAt }) => `${failures} of ${opensAt}`,
      },
      {
        title: 'next call (UTC)',
        cell: ({ nextCallAt }) => (nextCallAt ? formatTime(nextCallAt) : ''),
      },
      { title: 'used by', cell: ({ usedBy }) => listSome(usedBy) },
    ],
    views,
  );
  const open = views.filter(({ state }) => state === 'open');
  if (open.length === 0) return table;
  const names = open.map(({ dependency }) => shellWord(dependency)).join(' ');
  return `${table}\n\nOnce the service is fixed: steplake circuits reset${flags} ${names}`;
}
