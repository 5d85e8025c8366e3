// Moves a table from stored format 1 to format 2. Only the worker and maintenance do this.
//
// It copies the private files of all versions to the private folder, and then makes one commit.
// Until that commit the table is in format 1 and nothing reads the copies, so a migration that is
// cut short or loses a race has changed nothing. Vacuum removes the originals later.
import pMap from 'p-map';
import type { Plan } from '../../pipeline/plan.ts';
import { isMissingObject, PARALLEL_TRANSFERS } from '../store/object-store.ts';
import { isPrivateJobFile, JOBS_FOLDER, keyInFormat2 } from './job-files.ts';
import { hasOldSubscriber } from './subscribers.ts';
import type { Table } from './table.ts';
import type { TableFolders } from './table-folders.ts';
import { PRIVATE_FOLDER } from './table-state.ts';

/** Gives the table in format 2, unless a subscriber of it still needs format 1. */
export async function migrate(table: Table, plan: Plan): Promise<Table | 'conflict'> {
  if (table.format === 2 || (await hasOldSubscriber(table, plan))) return table;
  // A new table has nothing to move, and its first commit sets its format.
  if (table.snapshot.version < 0) return table.inFormat2();
  await copyPrivateFiles(table.store, table.store.inFormat(2));
  // A handler may have abandoned an attempt before the first load, which then sets the format too.
  if (!table.state.content && !table.state.draft) return table.inFormat2();
  return table.inFormat2().commit({ operation: 'MIGRATE', details: { format: 2 } });
}

async function copyPrivateFiles(from: TableFolders, to: TableFolders): Promise<void> {
  const [own, ofJobs, copies] = await Promise.all([
    from.list(PRIVATE_FOLDER),
    from.list(JOBS_FOLDER),
    to.list(PRIVATE_FOLDER),
  ]);
  // A long migration that ran out of time goes on where it stopped.
  const copiedSizes = new Map(copies.map(({ key, size }) => [key, size]));
  const pending = [...own, ...ofJobs.filter(({ key }) => isPrivateJobFile(key))].filter(
    ({ key, size }) => copiedSizes.get(keyInFormat2(key)) !== size,
  );

  const copy = async ({ key }: { key: string }): Promise<void> => {
    try {
      await from.lake.copy(from.lakeKey(key), to.lakeKey(keyInFormat2(key)));
    } catch (error) {
      // A vacuum removed it since the listing. Either no version needs it, or our commit will conflict.
      if (!isMissingObject(error)) throw error;
    }
  };
  await pMap(pending, copy, { concurrency: 4 * PARALLEL_TRANSFERS });
}
