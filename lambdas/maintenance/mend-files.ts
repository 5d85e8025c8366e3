// An older release, or another tool, may have stored a file in a way that some engine misreads:
// in a folder that does not spell its partition, or with misleading statistics.
import pMap from 'p-map';
import type { DataFile } from '../lake/delta-actions.ts';
import { copyToPartition, isMisplaced } from '../lake/partition-folders.ts';
import { mendedStats } from '../lake/portable-statistics.ts';
import type { Table } from '../lake/table.ts';
import { isMissingObject, PARALLEL_TRANSFERS } from '../store/object-store.ts';

// One commit's work is cheap to redo when a run commits first.
const MAX_FILES_PER_COMMIT = 200;

/** Replaces such files with copies that every engine reads right, and returns how many. */
export async function mendFiles(table: Table): Promise<number> {
  const mended = await table.untilCommitted(mendSome);
  return mended < MAX_FILES_PER_COMMIT ? mended : mended + (await mendFiles(await table.latest()));
}

async function mendSome(table: Table): Promise<number | 'conflict'> {
  const { content, store } = table;
  if (!content) return 0;
  const { columns, partitionBy } = content;
  const chosen = content.files
    .filter((file) => isMisplaced(file, partitionBy) || mendedStats(file.stats, columns))
    .slice(0, MAX_FILES_PER_COMMIT);
  if (chosen.length === 0) return 0;

  // New statistics take a new name too, because a path stands for one unchanging entry of the log.
  const copies = new Map<DataFile, DataFile>();
  const copy = async (file: DataFile): Promise<void> => {
    const stats = mendedStats(file.stats, columns) ?? file.stats;
    copies.set(file, await copyToPartition(store, { ...file, stats }, partitionBy));
  };
  try {
    await pMap(chosen, copy, { concurrency: PARALLEL_TRANSFERS });
  } catch (error) {
    // Another maintenance may have replaced the file and removed it.
    if (isMissingObject(error) && (await table.hasMoved())) return 'conflict';
    throw error;
  }
  const committed = await table.commit({
    operation: 'OPTIMIZE',
    details: { filesMended: chosen.length },
    publish: { ...content, files: content.files.map((file) => copies.get(file) ?? file) },
    rearranged: true,
  });
  return committed === 'conflict' ? committed : chosen.length;
}
