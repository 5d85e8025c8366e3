import type { Command } from 'commander';
import { showRun } from '../../ops/run-history.ts';
import {
  type CommonOptions,
  runArgument,
  subcommand,
  targetFlags,
  withDeployment,
} from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatSummary } from '../display/summary.ts';

export function showCommand(program: Command): void {
  subcommand(program, 'show', "print a run's summary")
    .addArgument(runArgument())
    .action((run: string, options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const summary = await showRun(deployment, run);
        printResult(options, summary, () => formatSummary(summary, targetFlags(command)));
      }),
    );
}
