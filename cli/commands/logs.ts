import type { Command } from 'commander';
import { readLogs } from '../../ops/logs.ts';
import { formatLogEntry, type TimedLogEntry } from '../../pipeline/log.ts';
import { type CommonOptions, runArgument, subcommand, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function logsCommand(program: Command): void {
  subcommand(program, 'logs', "print a run's log, over all its passes")
    .addArgument(runArgument())
    .argument('[entity]', "only this entity's lines")
    .action((run: string, name: string | undefined, options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { runId, entries } = await readLogs(deployment, run, name);
        printResult(
          options,
          entries,
          () => entries.map(toLine).join('\n') || `No line of run ${runId} is in the log.`,
        );
      }),
    );
}

function toLine(entry: TimedLogEntry): string {
  return printable(`${entry.time} ${entry.level.padEnd(5)} ${formatLogEntry(entry)}`);
}
