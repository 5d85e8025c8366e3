import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Deployment, Watcher } from '../ops/deployment.ts';
import { paramsOfRun, showRun } from '../ops/run-history.ts';
import type { Log } from '../pipeline/log.ts';
import { aimMessages, paramFlags } from '../pipeline/suggested-commands.ts';
import type { RunSummary } from '../pipeline/summary.ts';
import { type CommonOptions, EXIT, targetFlags, withDeployment } from './command.ts';
import { printError, printResult } from './display/output.ts';
import { type ProgressDisplay, startProgress } from './display/progress.ts';
import { formatSummary, needsResume, nextStepHint } from './display/summary.ts';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'];

/**
 * Starts a pass, shows it while it lasts, and closes with its summary. Of several, the last decides
 * the exit code, and is the one that `--json` prints.
 */
export function followRun(
  command: Command,
  start: (deployment: Deployment, watcher: Watcher) => Promise<RunSummary | RunSummary[]>,
): Promise<void> {
  return withDeployment(command, async (deployment) => {
    const ended = await watchPass(command, deployment, (watcher) => start(deployment, watcher));
    const summaries = [ended ?? []].flat();
    const summary = summaries.at(-1);
    if (!summary) return;
    const options = command.opts<CommonOptions>();
    printResult(options, summary, () =>
      summaries.map((one) => formatSummary(one, targetFlags(command))).join('\n\n'),
    );
    if (options.json && needsResume(summary))
      printError(nextStepHint(summary, targetFlags(command)));
    if (summary.status !== 'succeeded') process.exitCode ??= EXIT.failed;
  });
}

/** Shows a pass's progress, and lets Ctrl-C stop it. There is no summary if that came first. */
export async function watchPass<Result>(
  command: Command,
  deployment: Deployment,
  start: (watcher: Watcher) => Promise<Result>,
): Promise<Result | undefined> {
  const progress = startProgress(command.opts<{ quiet?: boolean }>().quiet ?? false);
  const [interrupt, ended] = [new AbortController(), new AbortController()];
  const stop = (): void => {
    process.exitCode = EXIT.interrupted;
    interrupt.abort();
  };
  // Only once: a second Ctrl-C ends the process on the spot, which a run also survives.
  for (const name of STOP_SIGNALS) process.once(name, stop);

  let watching: Promise<void> | undefined;
  let params = '';
  const onRun = (runId: string): void => {
    // A resume has the parameters of its run, which this command line does not name.
    watching = paramsOfRun(deployment, runId).then((found) => {
      params = paramFlags(found);
      return watch(deployment, runId, progress, ended.signal);
    });
  };
  const log: Log = (entry) => progress.log(aimMessages(entry, params));
  try {
    return await start({ log, signal: interrupt.signal, onRun });
  } catch (error) {
    if (!interrupt.signal.aborted) throw error;
    printError('Stopped before any work began.');
    return undefined;
  } finally {
    for (const name of STOP_SIGNALS) process.off(name, stop);
    ended.abort();
    await watching;
    progress.end();
  }
}

async function watch(
  deployment: Deployment,
  runId: string,
  { update }: ProgressDisplay,
  ended: AbortSignal,
): Promise<void> {
  while (update && !ended.aborted) {
    // The run's records appear a moment after its execution starts; the next round will find them.
    const summary = await showRun(deployment, runId).catch(() => undefined);
    if (summary?.status === 'running') update(summary);
    await sleep(deployment.pollMs, undefined, { signal: ended }).catch(() => {});
  }
}
