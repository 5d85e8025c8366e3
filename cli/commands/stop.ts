import type { Command } from 'commander';
import { stopRun } from '../../ops/stop.ts';
import {
  type CommonOptions,
  runArgument,
  subcommand,
  targetFlags,
  withDeployment,
} from '../command.ts';
import { printResult } from '../display/output.ts';
import { needsResume, nextStepHint } from '../display/summary.ts';

export function stopCommand(program: Command): void {
  subcommand(program, 'stop', 'stop a run, and leave it ready to resume')
    .addArgument(runArgument())
    .action((run: string, options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { summary, wasRunning } = await stopRun(deployment, run);
        const headline = wasRunning
          ? `Stopped run ${summary.runId}.`
          : `Run ${summary.runId} is not running: its status is ${summary.status}.`;
        const hint = needsResume(summary) ? ` ${nextStepHint(summary, targetFlags(command))}` : '';
        printResult(options, summary, () => headline + hint);
      }),
    );
}
