import type { Command } from 'commander';
import {
  listDeadLetters,
  type OpenLetters,
  resumeDeadLetters,
  sweepDeadLetters,
} from '../../ops/dead-letters.ts';
import type { Deployment } from '../../ops/deployment.ts';
import { showRun } from '../../ops/run-history.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { needsNewData } from '../../pipeline/next-command.ts';
import type { RunOptions } from '../../pipeline/run-options.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, EXIT, subcommand, targetFlags, withDeployment } from '../command.ts';
import { formatTime } from '../display/format.ts';
import { printError, printResult } from '../display/output.ts';
import { needsResume, nextStepHint } from '../display/summary.ts';
import { formatTable } from '../display/table.ts';
import { watchPass } from '../follow-run.ts';

export function dlqCommand(program: Command): void {
  const dlq = program
    .command('dlq')
    .description(
      'list, resume or clear dead letters: the records of entities that failed permanently',
    );

  subcommand(dlq, 'list', 'list the failures that no later run has fixed (the default)', {
    isDefault: true,
  }).action((_options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const { letters, mended } = await listDeadLetters(deployment);
      if (mended > 0)
        printError(
          `Later runs have resolved ${count(mended, 'dead letter')}. Clear the resolved ones with: steplake dlq clear${targetFlags(command)}`,
        );
      await printLetters(command, deployment, { letters, cleared: 0 });
    }),
  );

  subcommand(
    dlq,
    'resume [run]',
    'resume the runs that have dead letters, the latest first, or only this run',
  )
    .option('--perform-effects', 'perform effects, even in a local run that only listed them')
    .option(
      '--no-perform-effects',
      'only list effects; a run that still has to perform some stays failed',
    )
    .option('--quiet', 'print no progress')
    .action((only: string | undefined, _options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { performEffects } = command.opts<RunOptions>();
        let unfinished = false;
        const letters = await resumeDeadLetters(deployment, only, async (resume) => {
          const summary = await watchPass(command, deployment, (watcher) =>
            deployment.run({ resume, performEffects }, watcher),
          );
          // A pass that was stopped, or ran out of time, leaves work undone and no letter.
          if (summary && needsResume(summary) && summary.totals.failed === 0) {
            unfinished = true;
            printError(
              `Run ${resume} did not finish. ${nextStepHint(summary, targetFlags(command))}`,
            );
          }
          return process.exitCode === EXIT.interrupted ? 'stop' : 'continue';
        });
        if (unfinished || !letters.allMended) process.exitCode ??= EXIT.failed;
        await printLetters(command, deployment, letters);
      }),
    );

  subcommand(
    dlq,
    'clear [run]',
    'remove the dead letters of fixed failures, and all those of this run if you name one',
  ).action((only: string | undefined, _options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) =>
      printLetters(command, deployment, await sweepDeadLetters(deployment, only)),
    ),
  );
}

async function printLetters(
  command: Command,
  deployment: Deployment,
  { letters, cleared }: OpenLetters,
): Promise<void> {
  if (cleared > 0) printError(`Cleared ${count(cleared, 'dead letter')}.`);
  const table = (): string =>
    formatTable(
      [
        { title: 'run', cell: ({ runId }) => runId },
        { title: 'entity', cell: ({ entity }) => entity },
        { title: 'failed (UTC)', cell: ({ failedAt }) => formatTime(failedAt) },
        {
          title: 'error',
          cell: ({ error }) => truncate(`${error?.name}: ${error?.message.split('\n')[0]}`, 100),
        },
      ],
      letters,
    );
  const stale = letters.findLast(({ error }) => needsNewData(error));
  const hints = [
    ...(letters.every(({ error }) => needsNewData(error))
      ? []
      : ['Resume them with: steplake dlq resume']),
    ...(stale ? [nextStepHint(await showRun(deployment, stale.runId), targetFlags(command))] : []),
  ];
  printResult(command.opts(), letters, () =>
    letters.length === 0 ? 'No dead letters.' : `${table()}\n\n${hints.join('\n')}`,
  );
}
