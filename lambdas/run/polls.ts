// While connectivity is lost, each run that finds it so asks for the next look.
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { FEEDS } from '../../pipeline/names.ts';
import { feedsOf } from '../../pipeline/plan.ts';
import type { RunOptions } from '../../pipeline/run-options.ts';
import type { RunRecord } from '../ledger/records.ts';
import { nextPollAt } from '../tasks/health/journal.ts';
import type { Services } from './services.ts';

/** A poll loads the readings and judges them, and leaves the rest to the next full run. */
export function pollOptions({ params }: Pick<RunRecord, 'params'>): RunOptions {
  return { select: [`+${FEEDS}`], params };
}

/** Starts an execution that waits until the poll is due. A run of the past has nothing to wait for. */
export async function startPoll(
  { plan, ledger, executions, log }: Services,
  run: RunRecord,
): Promise<void> {
  if (!executions.start || !feedsOf(plan) || run.asOf !== run.startedAt) return;
  const notBefore = await nextPollAt(ledger);
  if (!notBefore) return;
  const name = `poll-${fingerprint([notBefore])}`;
  await executions.start(name, {
    ...pollOptions(run),
    trigger: { source: 'poll', id: name, notBefore },
  });
  log({
    level: 'info',
    runId: run.runId,
    message: `connectivity is lost; run ${name} polls at ${notBefore}`,
  });
}
