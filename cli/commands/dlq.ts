import type { Command } from 'commander';
import { mendedTest } from '../../lambdas/run/notify/mended.ts';
import type { DeadLetter } from '../../lambdas/run/notify/outbox.ts';
import type { Deployment } from '../../ops/deployment.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import type { RunOptions } from '../../pipeline/run-options.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, EXIT, subcommand, targetFlags, withDeployment } from '../command.ts';
import { printError, printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';
import { watchPass } from '../follow-run.ts';

export function dlqCommand(program: Command): void {
  const dlq = program
    .command('dlq')
    .description('list, resume or clear the entities that failed for good');

  subcommand(dlq, 'list', 'list them, and clear those that a later run mended (the default)', {
    isDefault: true,
  }).action((_options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) =>
      printLetters(command, await openLetters(deployment)),
    ),
  );

  subcommand(dlq, 'resume [run]', 'resume the runs that they are in, the latest first')
    .option('--perform-effects', 'perform effects; without it, a local run only lists them')
    .option('--quiet', 'print no progress')
    .action((only: string | undefined, _options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const wanted = ({ runId }: DeadLetter): boolean => only === undefined || runId === only;
        const tried = new Set<string>();
        // The latest run often mends what the earlier ones left, so the queue is read after each.
        for (let open = await openLetters(deployment); ; open = await openLetters(deployment)) {
          const resume = open.findLast(
            (letter) => wanted(letter) && !tried.has(letter.runId),
          )?.runId;
          if (resume === undefined || process.exitCode === EXIT.interrupted) {
            if (only && tried.size === 0)
              throw new PipelineConfigurationError(`No dead letter is from run ${only}.`);
            if (open.some(wanted)) process.exitCode ??= EXIT.failed;
            return printLetters(command, open);
          }
          tried.add(resume);
          await watchPass(command, deployment, (watcher) =>
            deployment.run(
              { resume, performEffects: command.opts<RunOptions>().performEffects },
              watcher,
            ),
          );
        }
      }),
    );

  subcommand(
    dlq,
    'clear [run]',
    "clear those that were mended, and all of this run's if one is named",
  ).action((only: string | undefined, _options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) =>
      printLetters(command, await openLetters(deployment, only)),
    ),
  );
}

/** What is still to mend, the oldest first. */
async function openLetters(
  { deadLetters, ledger }: Deployment,
  giveUpRun?: string,
): Promise<DeadLetter[]> {
  const isMended = await mendedTest(ledger);
  const { kept, removed } = await deadLetters.sweep(
    async (letter) => letter.runId === giveUpRun || isMended(letter),
  );
  if (removed.length > 0) printError(`Cleared ${count(removed.length, 'dead letter')}.`);
  return kept.sort((a, b) => a.failedAt.localeCompare(b.failedAt));
}

function printLetters(command: Command, letters: readonly DeadLetter[]): void {
  const table = (): string =>
    formatTable(
      [
        { title: 'run', cell: ({ runId }) => runId },
        { title: 'entity', cell: ({ entity }) => entity },
        { title: 'failed (UTC)', cell: ({ failedAt }) => failedAt.slice(0, 19).replace('T', ' ') },
        {
          title: 'error',
          cell: ({ error }) => truncate(`${error?.name}: ${error?.message.split('\n')[0]}`, 100),
        },
      ],
      letters,
    );
  printResult(command.opts(), letters, () =>
    letters.length === 0
      ? 'No dead letters.'
      : `${table()}\n\nResume them with: steplake dlq resume${targetFlags(command)}`,
  );
}
