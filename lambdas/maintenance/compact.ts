import { groupBy } from '../../pipeline/group-by.ts';
import { SEQ } from '../../pipeline/names.ts';
import { columnList } from '../../pipeline/sql.ts';
import type { DataFile } from '../lake/delta-actions.ts';
import type { Table } from '../lake/table.ts';
import type { DatabaseOptions } from '../protocol/database-options.ts';
import type { FileSet } from '../sql/file-set.ts';
import { Workspace } from '../sql/workspace.ts';
import { TARGET_FILE_BYTES } from '../sql/write-files.ts';
import { quarantineOf } from '../write/quarantine.ts';
import { rowFiles, sideFiles } from '../write/stored-files.ts';

// One commit's work fits a worker's disk, and is cheap to redo when a run commits first.
const MAX_BYTES_PER_COMMIT = 8 * TARGET_FILE_BYTES;
const MAX_FILES_PER_COMMIT = 2000;

/** Rewrites small files as fewer, and returns how many fewer. Rows keep their `_seq`. */
export async function compact(table: Table, database: DatabaseOptions): Promise<number> {
  const saved = await table.untilCommitted((latest) =>
    Workspace.use(database, (workspace) => compactSome(latest, workspace)),
  );
  return saved === 0 ? 0 : saved + (await compact(await table.latest(), database));
}

async function compactSome(table: Table, workspace: Workspace): Promise<number | 'conflict'> {
  const { content, store } = table;
  if (!content) return 0;
  // Sorted, so that statistics go on ruling files out: by key, by slice, or else by arrival.
  const order = content.layout.key ?? [content.refresh?.slice ?? SEQ];
  const next = {
    files: await rewrite(rowFiles({ workspace, store, content }), order),
    sideFiles: await rewrite(sideFiles({ workspace, store, content }), order),
    quarantine: await rewrite(quarantineOf(workspace, store, content), [SEQ]),
  };
  const countOf = (sets: typeof next): number =>
    sets.files.length + sets.sideFiles.length + sets.quarantine.length;
  const saved = countOf(content) - countOf(next);
  if (saved <= 0) return 0;
  const committed = await table.commit({
    operation: 'OPTIMIZE',
    publish: { ...content, ...next },
    rearranged: true,
  });
  return committed === 'conflict' ? committed : saved;
}

async function rewrite(set: FileSet, order: readonly string[]): Promise<readonly DataFile[]> {
  const chosen = filesToCompact(set.files, (set.layout.fileBytes ?? TARGET_FILE_BYTES) / 4);
  if (chosen.size === 0) return set.files;
  const rows = await set.where((file) => chosen.has(file)).scan();
  return (
    await set
      .where((file) => !chosen.has(file))
      .append(`from ${rows} order by ${columnList(order)}`)
  ).files;
}

/** The small files that share their partition with another, as many as one commit may rewrite. */
function filesToCompact(files: readonly DataFile[], smallBytes: number): Set<DataFile> {
  const byPartition = groupBy(
    files.filter(({ size }) => size < smallBytes),
    (file) => JSON.stringify(Object.entries(file.partitionValues).sort()),
  );

  let bytes = 0;
  const mergeable = [...byPartition.values()].filter((group) => group.length > 1).flat();
  return new Set(
    mergeable.slice(0, MAX_FILES_PER_COMMIT).filter(({ size }) => {
      bytes += size;
      return bytes <= MAX_BYTES_PER_COMMIT;
    }),
  );
}
