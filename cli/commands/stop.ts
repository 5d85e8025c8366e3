import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { RunRecords } from '../../lambdas/ledger/run-records.ts';
import { livePass } from '../../lambdas/run/services.ts';
import { summarize } from '../../lambdas/run/summarize.ts';
import { PipelineExecutionError } from '../../pipeline/errors.ts';
import { type CommonOptions, subcommand, targetFlags, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { needsResume, resumeHint } from '../display/summary.ts';

const PATIENCE_MS = 30_000;

export function stopCommand(program: Command): void {
  subcommand(program, 'stop <run>', 'stop a run, and leave it ready to resume').action(
    (run: string, options: CommonOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { ledger, executions, pollMs } = deployment;
        const records = await RunRecords.find(ledger, run);

        const giveUpAt = Date.now() + PATIENCE_MS;
        const told = new Set<string>();
        // The pass may move to another execution meanwhile, which must then be told too.
        for (
          let pass = await livePass(records, executions);
          pass;
          pass = await livePass(records, executions)
        ) {
          if (!told.has(pass.executionId)) await deployment.stop(pass.executionId);
          told.add(pass.executionId);
          if (Date.now() > giveUpAt) {
            throw new PipelineExecutionError(
              `Run ${records.runId} was told to stop, and still runs.`,
              {
                suggestion: 'If its process is suspended, continue it or kill it.',
              },
            );
          }
          await sleep(pollMs);
        }

        const summary = await summarize(records, executions);
        const verdict =
          told.size > 0
            ? `Stopped run ${records.runId}.`
            : `Run ${records.runId} is not running: its status is ${summary.status}.`;
        const hint = needsResume(summary) ? ` ${resumeHint(summary, targetFlags(command))}` : '';
        printResult(options, summary, () => verdict + hint);
      }),
  );
}
