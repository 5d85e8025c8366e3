import { messageOf } from '../../pipeline/error-record.ts';
import { folderOf } from '../../pipeline/lake-folders.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { sparkOf } from '../../pipeline/plan.ts';
import { lakeToWrite } from '../lake/lakes.ts';
import type { StepCanceller } from '../protocol/step-canceller.ts';
import { subfolder } from '../store/subfolder.ts';
import { Jobs } from './job-record.ts';

/** Cancels an attempt's Spark job. If that fails, the job stops by itself when its lease expires. */
export const sparkCanceller: StepCanceller = {
  appliesTo: (node) => sparkOf(node) !== undefined,

  async cancel(world, { run, pass, entity: key, attempt }, why, log): Promise<void> {
    const entity = key as EntityKey;
    const store = subfolder(lakeToWrite(world, run, pass), folderOf(entity));
    const jobs = new Jobs(
      world.ledger,
      { runId: run.runId, pass, entity, attempt },
      store,
      world.spark,
    );
    await jobs.giveUpLatest(why).catch((error: unknown) =>
      log({
        level: 'warn',
        message: `its Spark job could not be cancelled, and will stop when its lease ends: ${messageOf(error)}`,
      }),
    );
  },
};
