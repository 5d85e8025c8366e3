import { setTimeout as sleep } from 'node:timers/promises';
import { pollOptions } from '../lambdas/run/polls.ts';
import { latestEntry } from '../lambdas/tasks/health/journal.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import { FEEDS } from '../pipeline/names.ts';
import type { RunOptions } from '../pipeline/run-options.ts';
import type { RunSummary } from '../pipeline/summary.ts';
import type { Deployment, Watcher } from './deployment.ts';

/**
 * Runs the pipeline, and polls for readings while connectivity is lost, as a deployed one does. It
 * gives the last run's summary.
 */
export async function runAndPoll(
  deployment: Deployment,
  options: RunOptions,
  watcher: Watcher,
): Promise<RunSummary> {
  if (options.asOf)
    throw new PipelineConfigurationError('--poll follows the clock, and --as-of fixes it.', {
      suggestion: 'Give one.',
    });
  let summary = await deployment.run(options, watcher);
  while (!deployment.executions.start) {
    const judged =
      summary.mode !== 'validate' &&
      summary.entities.some(({ entity, status }) => entity === FEEDS && status === 'succeeded');
    const due = judged && (await latestEntry(deployment.ledger))?.nextPollAt;
    if (!due) break;
    watcher.log({ level: 'warn', message: `connectivity is lost; polling again at ${due}` });
    await sleep(Math.max(0, Date.parse(due) - Date.now()), undefined, {
      signal: watcher.signal,
    }).catch(() => {});
    if (watcher.signal?.aborted) break;
    summary = await deployment.run(pollOptions(summary), { ...watcher, onRun: undefined });
  }
  return summary;
}
