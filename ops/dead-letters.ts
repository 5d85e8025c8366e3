import { RunRecords } from '../lambdas/ledger/run-records.ts';
import { mendedTest } from '../lambdas/run/notify/mended.ts';
import type { DeadLetter } from '../lambdas/run/notify/outbox.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import type { Deployment } from './deployment.ts';

export interface OpenLetters {
  /** The failures that are unresolved, the oldest first. */
  readonly letters: readonly DeadLetter[];
  /** How many letters were removed from the queue. */
  readonly cleared: number;
}

/** The failures that are unresolved, and how many letters a sweep would remove. It removes none. */
export async function listDeadLetters(
  deployment: Deployment,
): Promise<{ letters: DeadLetter[]; mended: number }> {
  const isMended = await mendedTest(deployment);
  const { kept } = await deployment.deadLetters.sweep(async () => false);
  const letters: DeadLetter[] = [];
  for (const letter of kept) if (!(await isMended(letter))) letters.push(letter);
  return { letters: oldestFirst(letters), mended: kept.length - letters.length };
}

/** Removes the letters that a later run has mended, and all those of `abandonedRun`. */
export async function sweepDeadLetters(
  deployment: Deployment,
  abandonedRun?: string,
): Promise<OpenLetters> {
  const abandoned = await fullRunId(deployment, abandonedRun);
  const isMended = await mendedTest(deployment);
  const { kept, removed } = await deployment.deadLetters.sweep(
    async (letter) => letter.runId === abandoned || isMended(letter),
  );
  return { letters: oldestFirst(kept), cleared: removed.length };
}

async function fullRunId(
  { ledger, deadLetters }: Deployment,
  given: string | undefined,
): Promise<string | undefined> {
  if (given === undefined) return undefined;
  try {
    return (await RunRecords.find(ledger, given)).runId;
  } catch (error) {
    // A letter whose run has no record can still be cleared by its full id.
    const { kept } = await deadLetters.sweep(async () => false);
    if (kept.some(({ runId }) => runId === given)) return given;
    throw error;
  }
}

function oldestFirst(letters: readonly DeadLetter[]): DeadLetter[] {
  return letters.toSorted((a, b) => a.failedAt.localeCompare(b.failedAt));
}

/** Calls `resume` once for each run that has dead letters, the latest first, or for `givenRun` alone. */
export async function resumeDeadLetters(
  deployment: Deployment,
  givenRun: string | undefined,
  resume: (runId: string) => Promise<'continue' | 'stop'>,
): Promise<OpenLetters & { readonly allMended: boolean }> {
  const onlyRun = await fullRunId(deployment, givenRun);
  const isWanted = ({ runId }: DeadLetter): boolean => onlyRun === undefined || runId === onlyRun;
  let { letters, cleared } = await sweepDeadLetters(deployment);
  if (onlyRun && !letters.some(isWanted))
    throw new PipelineConfigurationError(`No dead letter is from run ${onlyRun}.`);

  const tried = new Set<string>();
  for (;;) {
    const next = letters.findLast((letter) => isWanted(letter) && !tried.has(letter.runId));
    if (!next) break;
    tried.add(next.runId);
    const afterwards = await resume(next.runId);
    // The latest run often mends what the earlier ones left, so the queue is read after each.
    const swept = await sweepDeadLetters(deployment);
    letters = swept.letters;
    cleared += swept.cleared;
    if (afterwards === 'stop') break;
  }
  return { letters, cleared, allMended: !letters.some(isWanted) };
}
