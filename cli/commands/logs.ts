import type { Command } from 'commander';
import { RunRecords } from '../../lambdas/ledger/run-records.ts';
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
        const records = await RunRecords.find(deployment.ledger, run);
        if (name !== undefined) await requireCovered(records, name);
        const entries = (await deployment.logs(records)).filter(
          ({ entity }) => name === undefined || isCalled(entity as EntityKey | undefined, name),
        );
        printResult(
          options,
          entries,
          () => entries.map(toLine).join('\n') || `No line of run ${records.runId} is in the log.`,
        );
      }),
    );
}

/** Goes by the run's own records, as the pipeline may be broken or changed by now. */
async function requireCovered(records: RunRecords, name: string): Promise<void> {
  const rosters = await Promise.all(
    (await records.passes()).map(({ number }) => records.roster(number)),
  );
  const keys = [...new Set(rosters.flat().map(({ entity }) => entity))];
  if (keys.some((key) => isCalled(key, name))) return;
  throw new PipelineConfigurationError(`Run ${records.runId} has no entity ${name}.`, {
    suggestion: didYouMean(name, keys),
  });
}

function toLine(entry: TimedLogEntry): string {
  return printable(`${entry.time} ${entry.level.padEnd(5)} ${formatLogEntry(entry)}`);
}
