import type { Command } from 'commander';
import { runArgument, subcommand } from '../command.ts';
import { followRun } from '../follow-run.ts';

export function redriveCommand(program: Command): void {
  subcommand(
    program,
    'redrive',
    "restart a failed run's execution where it stopped, as Redrive in the AWS console does",
  )
    .addArgument(runArgument())
    .option('--quiet', 'print no progress')
    .action((run: string, _options: unknown, command: Command) =>
      followRun(command, (deployment, watcher) => deployment.redrive(run, watcher)),
    );
}
