// While connectivity is lost, each run schedules the next poll for readings.
import { fingerprint } from '../../pipeline/fingerprint.ts';
import { FEEDS } from '../../pipeline/names.ts';
import type { RunOptions } from '../../pipeline/run-options.ts';
import type { RunRecord } from '../ledger/records.ts';
import type { Services } from './services.ts';

/** A poll loads the readings and judges them, and leaves the rest to the next full run. */
export function pollOptions({ params }: Pick<RunRecord, 'params'>): RunOptions {
  return { select: [`+${FEEDS}`], params };
}

/** The earliest time at which one of the pipeline's tasks asks for a poll. */
export async function nextPollAt({
  plan,
  ledger,
  taskInspectors,
}: Services): Promise<string | undefined> {
  const kinds = [...new Set(plan.tasks.map(({ kind }) => kind))];
  const times = await Promise.all(kinds.map((kind) => taskInspectors[kind]?.nextPollAt?.(ledger)));
  return times.filter((time) => time !== undefined).sort()[0];
}

/** Starts an execution that waits until the poll is due. A run with `--as-of` starts none. */
export async function startPoll(services: Services, run: RunRecord): Promise<void> {
  const { executions, log } = services;
  if (!executions.start || run.asOf !== run.startedAt) return;
  const notBefore = await nextPollAt(services);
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
