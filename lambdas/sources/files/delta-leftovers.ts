// A Delta table keeps the files of its deleted and updated rows until a vacuum. A glob over its
// folder would load them as if they still counted.

import { PermanentError, type UnreadableFileError } from '../../../pipeline/errors.ts';
import { listSome } from '../../../pipeline/text.ts';
import { keyOfFile } from '../../lake/delta-actions.ts';
import { LOG_FOLDER } from '../../lake/delta-log.ts';
import { ForeignLog } from '../../lake/foreign-log.ts';
import type { ObjectStore } from '../../store/object-store.ts';
import { subfolder } from '../../store/subfolder.ts';
import { formatNamedBy } from './file-kinds.ts';
import { unreadable } from './landed-file.ts';
import { prefixOf } from './landing.ts';

export interface GlobFacts {
  readonly glob: string;
  /** The keys that the step is about to read. */
  readonly chosen: readonly string[];
  /** Gives the keys whose rows the table holds. They can be many, and only a Delta table's matter. */
  readonly loaded: () => readonly string[];
  /** The folders under the glob's fixed part that were seen to hold a log. */
  readonly tableFolders: ReadonlySet<string>;
}

/** An error for each chosen file that a table's log does not list. Throws if a loaded one is such. */
export async function refuseLeftovers(
  landing: ObjectStore,
  { glob, chosen, loaded, tableFolders }: GlobFacts,
): Promise<UnreadableFileError[]> {
  const parquet = chosen.filter(isDataFile);
  const errors: UnreadableFileError[] = [];
  for (const folder of new Set([...foldersAbove(prefixOf(glob)), ...tableFolders])) {
    const inside = parquet.filter((key) => key.startsWith(folder));
    const live = inside.length > 0 && (await liveFiles(landing, folder));
    if (!live) continue;
    const table = folder.slice(0, -1) || '.';
    const remedy = `Read the table with delta: '${table}' in place of files.`;
    const stale = loaded().filter(
      (key) => key.startsWith(folder) && !live.has(key) && isDataFile(key),
    );
    if (stale.length > 0) {
      throw new PermanentError(
        `The log of the Delta table ${table} has removed ${listSome(stale)}, whose rows were loaded. Its new files would repeat them.`,
        { suggestion: remedy },
      );
    }
    const cause = `the log of the Delta table ${table} has removed it, or never added it`;
    for (const key of inside) if (!live.has(key)) errors.push(unreadable({ key }, cause, remedy));
  }
  return errors;
}

function isDataFile(key: string): boolean {
  return formatNamedBy(key) === 'parquet' && !key.includes(LOG_FOLDER);
}

function foldersAbove(prefix: string): string[] {
  return ['', ...[...prefix.matchAll(/\//g)].map(({ index }) => prefix.slice(0, index + 1))];
}

/** Undefined for a folder that has no log. */
async function liveFiles(landing: ObjectStore, folder: string): Promise<Set<string> | undefined> {
  const log = new ForeignLog(folder ? subfolder(landing, folder.slice(0, -1)) : landing);
  try {
    const { version, files } = await log.snapshot();
    return version < 0
      ? undefined
      : new Set([...files.values()].map((file) => folder + keyOfFile(file)));
  } catch (error) {
    if (!(error instanceof PermanentError)) throw error;
    throw new PermanentError(
      `${landing.locate(folder)} is a Delta table whose log steplake cannot follow, so its files may hold deleted rows.`,
      { suggestion: 'Have its owner export it as plain Parquet files.', cause: error },
    );
  }
}
