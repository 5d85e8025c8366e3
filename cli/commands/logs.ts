import type { Command } from 'commander';
import { RunBook } from '../../lambdas/ledger/run-book.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { formatLogEntry, type TimedLogEntry } from '../../pipeline/log.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { isCalled } from '../../pipeline/selection.ts';
import { didYouMean } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function logsCommand(program: Command): void {
  subcommand(program, 'logs', "print a run's log, over all its passes")
    .argument('[run]', 'its id', 'last')
    .argument('[entity]', "only this entity's lines")
    .action((run: string, name: string | undefined, options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const book = await RunBook.find(deployment.ledger, run);
        if (name !== undefined) await requireCovered(book, name);
        const entries = (await deployment.logs(book)).filter(
          ({ entity }) => name === undefined || isCalled(entity as EntityKey | undefined, name),
        );
        printResult(
          options,
          entries,
          () => entries.map(toLine).join('\n') || `No line of run ${book.runId} is in the log.`,
        );
      }),
    );
}

/** Goes by the run's own records, as the pipeline may be broken or changed by now. */
async function requireCovered(book: RunBook, name: string): Promise<void> {
  const rosters = await Promise.all((await book.passes()).map(({ number }) => book.roster(number)));
  const keys = [...new Set(rosters.flat().map(({ entity }) => entity))];
  if (keys.some((key) => isCalled(key, name))) return;
  throw new PipelineConfigurationError(`Run ${book.runId} has no entity ${name}.`, {
    suggestion: didYouMean(name, keys),
  });
}

function toLine(entry: TimedLogEntry): string {
  return printable(`${entry.time} ${entry.level.padEnd(5)} ${formatLogEntry(entry)}`);
}
