// A pass that has filled its execution's history goes on in another. It keeps its attempts, its
// breaker and its deadline, and the last execution is the one to stop or to redrive.
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type {
  Continuation,
  Execution,
  PassProgress,
  StartedState,
} from '../../pipeline/payloads.ts';
import { isSameOwner } from '../ledger/lease.ts';
import type { PassOwner } from '../ledger/records.ts';
import { RunRecords } from '../ledger/run-records.ts';
import { leaseOf, openPass, type Pass } from './pass.ts';
import type { Services } from './services.ts';

/** Gives the new execution's id. */
export async function continueElsewhere(
  services: Services,
  pass: Pass,
  progress: PassProgress,
): Promise<string> {
  const { executionId, redriveCount, number, run } = pass;
  const continues: Continuation = {
    runId: run.runId,
    pass: number,
    from: { executionId, redriveCount },
    progress,
  };
  const successor = await services.executions.continueIn(
    `continue-${fingerprint([executionId, redriveCount])}`,
    { continues },
  );
  await handOver(services, continues, { executionId: successor, redriveCount: 0 });
  pass.log({
    level: 'info',
    message: `this execution's history is nearly full, so the run continues in ${successor}`,
  });
  return successor;
}

export async function takeOver(
  services: Services,
  execution: Execution,
  continues: Continuation,
): Promise<StartedState> {
  const { runId, pass, progress } = continues;
  await handOver(services, continues, { executionId: execution.Id, redriveCount: 0 });
  await openPass(services, execution, runId);
  return { runId, started: true, pass, progress };
}

/**
 * The old and the new execution both call this, so the pass always belongs to one that is running.
 */
async function handOver(
  services: Services,
  { runId, pass, from }: Continuation,
  to: PassOwner,
): Promise<void> {
  await leaseOf(services).handOver(from, { ...to, runId });
  await new RunRecords(services.ledger, runId).changePass(pass, (record) =>
    isSameOwner(record, from)
      ? { ...record, ...to, formerOwners: [...(record.formerOwners ?? []), from] }
      : undefined,
  );
}
