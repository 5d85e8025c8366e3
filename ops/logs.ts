import { RunRecords } from '../lambdas/ledger/run-records.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import type { TimedLogEntry } from '../pipeline/log.ts';
import type { EntityKey } from '../pipeline/names.ts';
import { isCalled } from '../pipeline/selection.ts';
import { aimMessages, paramFlags } from '../pipeline/suggested-commands.ts';
import { didYouMean } from '../pipeline/text.ts';
import type { Deployment } from './deployment.ts';

/** A run's log over all its passes, or only the lines of the entity that is named. */
export async function readLogs(
  deployment: Deployment,
  idOrLast: string,
  name?: string,
): Promise<{ runId: string; entries: TimedLogEntry[] }> {
  const records = await RunRecords.find(deployment.ledger, idOrLast);
  if (name !== undefined) await requireCovered(records, name);
  const entries = (await deployment.logs(records)).filter(
    ({ entity }) => name === undefined || isCalled(entity as EntityKey | undefined, name),
  );
  const { runId, params } = await records.run();
  return { runId, entries: aimMessages(entries, paramFlags(params)) };
}

/** Reads the run's own records, because the pipeline file may have changed or broken since. */
async function requireCovered(records: RunRecords, name: string): Promise<void> {
  const rosters = await Promise.all(
    (await records.passes()).map(({ number }) => records.roster(number)),
  );
  const keys = [...new Set(rosters.flat().map(({ entity }) => entity))];
  if (keys.some((key) => isCalled(key, name))) return;
  throw new PipelineConfigurationError(`Run ${records.runId} has no entity ${name}.`, {
    suggestion: didYouMean(name, keys),
  });
}
