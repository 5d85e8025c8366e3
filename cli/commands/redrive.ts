import type { Command } from 'commander';
import { subcommand } from '../command.ts';
import { followRun } from '../follow-run.ts';

export function redriveCommand(program: Command): void {
  subcommand(
    program,
    'redrive <run>',
    "restart a run's execution where it stopped, as the console's button does",
  )
    .option('--quiet', 'print no progress')
    .action((run: string, _options: unknown, command: Command) =>
      followRun(command, (deployment, watcher) => deployment.redrive(run, watcher)),
    );
}
