import type { Command } from 'commander';
import { type EngineView, listEngines } from '../../ops/engine-list.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function enginesCommand(program: Command): void {
  subcommand(program, 'engines', 'list the steplake engines, with their labels and load').action(
    (options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const engines = await listEngines(deployment.ledger, await deployment.plan());
        printResult(options, engines, () =>
          engines.length > 0
            ? formatEngines(engines)
            : 'No engine has joined. Start one with steplake engine --labels LABELS.',
        );
      }),
  );
}

function formatEngines(engines: readonly EngineView[]): string {
  return formatTable(
    [
      { title: 'engine', cell: ({ id }) => id },
      { title: 'labels', cell: ({ labels }) => labels.join() },
      { title: 'status', cell: ({ status }) => status },
      { title: 'cpu', right: true, cell: ({ cpuPercent }) => `${cpuPercent}%` },
      { title: 'memory', right: true, cell: ({ memoryPercent }) => `${memoryPercent}%` },
      { title: 'version', cell: ({ version }) => version },
      { title: 'running', cell: ({ running }) => running.join(', ') },
      { title: '', cell: ({ why }) => why ?? '' },
    ],
    engines,
  );
}
