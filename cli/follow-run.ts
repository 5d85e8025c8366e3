import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { RunBook } from '../lambdas/ledger/run-book.ts';
import { summarize } from '../lambdas/run/summarize.ts';
import type { Deployment, Watcher } from '../local/deployment.ts';
import type { RunSummary } from '../pipeline/summary.ts';
import { type CommonOptions, EXIT, targetFlags, withDeployment } from './command.ts';
import { printError, printResult } from './display/output.ts';
import { type Progress, startProgress } from './display/progress.ts';
import { formatSummary, needsResume, resumeHint } from './display/summary.ts';

const REDRAW_MS = 200;

/** Starts a pass, shows it while it lasts, and closes with its summary. */
export function followRun(
  command: Command,
  start: (deployment: Deployment, watcher: Watcher) => Promise<RunSummary>,
): Promise<void> {
  const options = command.opts<CommonOptions & { quiet?: boolean }>();
  return withDeployment(command, async (deployment) => {
    const progress = startProgress(options.quiet ?? false);
    const [interrupt, ended] = [new AbortController(), new AbortController()];
    // Only once: a second Ctrl-C ends the process on the spot, which a run also survives.
    for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => interrupt.abort());

    let watching: Promise<void> | undefined;
    const onRun = (runId: string): void => {
      watching = watch(deployment, runId, progress, ended.signal);
    };
    let summary: RunSummary;
    try {
      summary = await start(deployment, { log: progress.log, signal: interrupt.signal, onRun });
    } catch (error) {
      if (!interrupt.signal.aborted) throw error;
      process.exitCode = EXIT.interrupted;
      return printError('Stopped before any work began.');
    } finally {
      ended.abort();
      await watching;
      progress.end();
    }

    printResult(options, summary, () => formatSummary(summary, targetFlags(command)));
    if (options.json && needsResume(summary)) printError(resumeHint(summary, targetFlags(command)));
    if (summary.status !== 'succeeded')
      process.exitCode = interrupt.signal.aborted ? EXIT.interrupted : EXIT.failed;
  });
}

async function watch(
  { ledger, executions }: Deployment,
  runId: string,
  { update }: Progress,
  ended: AbortSignal,
): Promise<void> {
  while (update && !ended.aborted) {
    // The run's records appear a moment after its execution starts; the next round will find them.
    const summary = await summarize(new RunBook(ledger, runId), executions).catch(() => undefined);
    if (summary?.status === 'running') update(summary);
    await sleep(REDRAW_MS, undefined, { signal: ended }).catch(() => {});
  }
}
