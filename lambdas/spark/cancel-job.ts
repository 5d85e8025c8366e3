import { messageOf } from '../../pipeline/error-record.ts';
import type { Log } from '../../pipeline/log.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { nodeOf, sparkOf } from '../../pipeline/plan.ts';
import { lakeToWrite } from '../lake/lakes.ts';
import { folderOf } from '../lake/table.ts';
import { RunRecords } from '../ledger/run-records.ts';
import type { StepRequest } from '../protocol/step.ts';
import type { Services } from '../run/services.ts';
import { subfolder } from '../store/subfolder.ts';
import { Jobs } from './job-record.ts';

/** Gives up the Spark job of an attempt that is over, if it has one. Failing that, its lease ends it. */
export async function cancelJob(
  services: Pick<Services, 'plan' | 'ledger' | 'lake' | 'scratch' | 'spark'>,
  { run, pass, entity: key, attempt }: Omit<StepRequest, 'options'>,
  why: string,
  log: Log,
): Promise<void> {
  const node = nodeOf(services.plan, key);
  if (!node || !sparkOf(node)) return;
  const entity = key as EntityKey;
  const store = subfolder(lakeToWrite(services, run, pass), folderOf(entity));
  await new Jobs(
    services.ledger,
    { runId: run.runId, pass, entity, attempt },
    store,
    services.spark,
  )
    .giveUpLatest(why)
    .catch((error: unknown) =>
      log({
        level: 'warn',
        message: `its Spark job could not be cancelled, and will stop when its lease ends: ${messageOf(error)}`,
      }),
    );
}

/** For a run that has been stopped: those of its latest pass's attempts that had not ended. */
export async function cancelJobsOfRun(services: Services, runId: string, log: Log): Promise<void> {
  if (!services.plan.entities.some(sparkOf)) return;
  const records = new RunRecords(services.ledger, runId);
  const [pass] = await records.passes({ descending: true, limit: 1 });
  for (const { entity, attempt } of pass ? await records.attemptStarts(pass.number) : []) {
    if (!pass || (await records.outcome(pass.number, entity))) continue;
    await cancelJob(
      services,
      { run: await records.run(), pass: pass.number, entity, attempt },
      'its run was stopped',
      log,
    );
  }
}
