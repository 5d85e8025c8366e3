import { PipelineExecutionError } from '../../pipeline/errors.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { listSome } from '../../pipeline/text.ts';
import { PIPELINE_PARTITION, update } from '../ledger/ledger.ts';
import type { Services } from '../run/services.ts';
import { tidyExports } from '../tasks/exports/tidy-exports.ts';
import { Journal } from '../tasks/health/journal.ts';
import type { WorkerPool } from './pool.ts';

const BOOKMARK = { partition: PIPELINE_PARTITION, id: 'maintenance' };
const REPORTING_MS = 20_000;

/**
 * Maintains tables until time is up. The next call starts with the table after the last one that
 * this call began.
 */
export async function maintainAll(
  { plan, ledger, lake, log }: Services,
  pool: WorkerPool,
  retentionHours: number,
  callEndsAt: number,
): Promise<void> {
  await new Journal({ ledger, lake }).tidy(retentionHours);
  await tidyExports({ ledger, lake });

  const keys = plan.entities.map(({ key }) => key);
  const last = (await ledger.get<{ last: EntityKey }>(BOOKMARK))?.value.last;
  const first = keys.indexOf(last as EntityKey) + 1;
  const failed: EntityKey[] = [];

  for (const entity of [...keys.slice(first), ...keys.slice(0, first)]) {
    await update(ledger, BOOKMARK, () => ({ last: entity }));
    const answer = await pool.call(
      'maintain',
      { entity, retentionHours },
      log,
      callEndsAt - REPORTING_MS,
    );
    if (answer === 'timed out') {
      log({
        level: 'warn',
        entity,
        message: 'maintenance ran out of time here, and goes on with the next table next time',
      });
      break;
    }
    if ('error' in answer) {
      failed.push(entity);
      log({
        level: 'error',
        entity,
        message: `maintenance failed: ${answer.error.message}`,
        error: answer.error,
      });
    } else {
      const { filesCompacted, filesMended, filesRemoved } = answer.value;
      log({
        level: 'info',
        entity,
        message: `compacted away ${filesCompacted} files, repaired ${filesMended}, and removed ${filesRemoved}`,
      });
    }
  }
  if (failed.length > 0)
    throw new PipelineExecutionError(`Maintenance failed for ${listSome(failed)}.`);
}
