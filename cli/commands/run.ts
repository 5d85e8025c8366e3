import { type Command, Option } from 'commander';
import type { Watcher } from '../../ops/deployment.ts';
import { runAndPoll } from '../../ops/poll.ts';
import { deferredTo, onlyLocalRunsDefer } from '../../pipeline/deferral.ts';
import { RUN_MODES, type RunOptions } from '../../pipeline/run-options.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import {
  type CommonOptions,
  givenParams,
  ownFlags,
  subcommand,
  targetFlags,
  toList,
  toNumber,
} from '../command.ts';
import { needsResume, nextStepHint } from '../display/summary.ts';
import { followRun } from '../follow-run.ts';

export function runCommand(program: Command): void {
  subcommand(program, 'run', 'run the pipeline', { takesParams: true })
    .option('--layers <layers...>', 'only these of bronze, silver and gold', toList)
    .option(
      '--select <entities...>',
      'name, layer:name, stg_*, tag:NAME or changed; +name adds its upstream, and name+ its downstream',
      toList,
    )
    .option('--exclude <entities...>', 'all but these, written as in --select', toList)
    .addOption(
      new Option(
        '--mode <mode>',
        'how to treat what the tables hold (default: incremental)',
      ).choices(RUN_MODES),
    )
    .option(
      '--resume <run>',
      'continue a run (an id, a unique prefix or last), skipping what it finished',
    )
    .option('--as-of <time>', "the run's logical time (default: now)")
    .option(
      '--defer <stage>',
      'read the inputs that are not selected from this local pipeline stage',
    )
    .option('--defer-stack <name>', 'read them from the pipeline deployed in this stack')
    .option(
      '--from <time>',
      "start a range backfill at this value of each entity's timeColumn; with --defer, read from here",
    )
    .option('--to <time>', 'end the range with this date, or just before this time')
    .option('--retry-attempts <n>', 'attempts per entity', toNumber)
    .option('--retry-base-wait-seconds <s>', 'the first wait between attempts', toNumber)
    .option('--entity-timeout-minutes <m>', 'the limit on each attempt', toNumber)
    .option('--run-timeout-minutes <m>', 'the limit on the whole run', toNumber)
    .option(
      '--max-consecutive-failures <n>',
      'failures in a row after which the run starts no more entities; 0 is off',
      toNumber,
    )
    .option(
      '--accept-below-threshold <entities...>',
      "publish these entities' passing rows, however few",
      toList,
    )
    .option(
      '--force',
      'allow losing rows permanently, deleting past maxDeleteRatio, or an empty input',
    )
    .option(
      '--perform-effects',
      "perform effects and call exports' write functions; without it, a new local run only lists them",
    )
    .option(
      '--no-perform-effects',
      'only list effects; a run that still has to perform some stays failed',
    )
    .option('--correlation-id <id>', "the id that this run's handoffs carry to other pipelines")
    .option(
      '--ignore-labels',
      'run entities that have labels in the ordinary worker, and not on your own machines',
    )
    .option('--poll', 'while the feeds have lost connectivity, keep checking for new readings')
    .option('--quiet', 'print no progress')
    .action(
      (
        flags: RunOptions & CommonOptions & { quiet?: boolean; poll?: boolean },
        command: Command,
      ) => {
        const { quiet: _quiet, poll, ...given } = ownFlags(flags);
        const options = { ...given, params: givenParams(command) };
        if (deferredTo(options) && command.optsWithGlobals<CommonOptions>().stack)
          throw onlyLocalRunsDefer();
        return followRun(command, (deployment, watcher) =>
          poll
            ? runAndPoll(deployment, options, watcher, (ended) =>
                warnIfFailed(command, watcher, ended),
              )
            : deployment.run(options, watcher),
        );
      },
    );
}

/** The polling may last for hours, so a failure is told at once, and not only in the closing summary. */
function warnIfFailed(command: Command, { log }: Watcher, summary: RunSummary): void {
  if (!needsResume(summary)) return;
  const hint = nextStepHint(summary, targetFlags(command));
  log({ level: 'error', message: `Run ${summary.runId} failed, and the polling goes on. ${hint}` });
}
