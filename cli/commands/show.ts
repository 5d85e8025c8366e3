import type { Command } from 'commander';
import { RunRecords } from '../../lambdas/ledger/run-records.ts';
import { summarize } from '../../lambdas/run/summarize.ts';
import { type CommonOptions, subcommand, targetFlags, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatSummary } from '../display/summary.ts';

export function showCommand(program: Command): void {
  subcommand(program, 'show', "print a run's summary")
    .argument('[run]', 'its id', 'last')
    .action((run: string, options: CommonOptions, command: Command) =>
      withDeployment(command, async ({ ledger, executions }) => {
        const summary = await summarize(await RunRecords.find(ledger, run), executions);
        printResult(options, summary, () => formatSummary(summary, targetFlags(command)));
      }),
    );
}
