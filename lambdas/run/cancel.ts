import type { Log } from '../../pipeline/log.ts';
import { nodeOf, planNodes } from '../../pipeline/plan.ts';
import { RunRecords } from '../ledger/run-records.ts';
import type { CancelledAttempt, CancelWorld } from '../protocol/step-canceller.ts';
import type { Services } from './services.ts';

type CancelServices = CancelWorld & Pick<Services, 'plan' | 'stepCancellers'>;

/** Stops whatever an attempt that has ended left running outside its worker. */
export async function cancelAttempt(
  services: CancelServices,
  attempt: CancelledAttempt,
  why: string,
  log: Log,
): Promise<void> {
  const node = nodeOf(services.plan, attempt.entity);
  const canceller = node && services.stepCancellers.find((one) => one.appliesTo(node));
  await canceller?.cancel(services, attempt, why, log);
}

/** Cancels the unfinished attempts in the latest pass of a run that was stopped. */
export async function cancelAttemptsOfRun(
  services: CancelServices,
  runId: string,
  log: Log,
): Promise<void> {
  const { plan, ledger, stepCancellers } = services;
  if (!planNodes(plan).some((node) => stepCancellers.some((one) => one.appliesTo(node)))) return;
  const records = new RunRecords(ledger, runId);
  const latest = await records.latestPass();
  if (!latest) return;
  const [run, pass] = [await records.run(), latest.number];
  for (const { entity, attempt } of await records.attemptStarts(pass)) {
    if (await records.outcome(pass, entity)) continue;
    await cancelAttempt(services, { run, pass, entity, attempt }, 'its run was stopped', log);
  }
}
