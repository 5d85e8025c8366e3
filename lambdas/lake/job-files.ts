// A Spark job may write only in its own folder, which is inside the table's. In format 2 the
// quarantine and tombstone files that it leaves there are copied to the private folder.
import pMap from 'p-map';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../store/object-store.ts';
import { type DataFile, keyOfFile } from './delta-actions.ts';
import {
  PRIVATE_FOLDER,
  type PrivateContent,
  privateFilesOf,
  type TableState,
} from './table-state.ts';

export const JOBS_FOLDER = 'spark/';

export function isPrivateJobFile(key: string): boolean {
  return /^spark\/[^/]+\/_(quarantine|tombstones)\/.*\.parquet$/.test(key);
}

/** The key under which format 2 keeps a file. Only that of a job's private file differs. */
export function keyInFormat2(key: string): string {
  return isPrivateJobFile(key) ? key.replace(JOBS_FOLDER, `${PRIVATE_FOLDER}jobs/`) : key;
}

export async function copyJobFiles(store: ObjectStore, state: TableState): Promise<void> {
  const keys = new Set(privateFilesOf(state).map(keyOfFile).filter(isPrivateJobFile));
  await pMap(keys, (key) => store.copy(key, keyInFormat2(key)), {
    concurrency: PARALLEL_TRANSFERS,
  });
}

/** The same state, naming the copies. */
export function withCopiedJobFiles(state: TableState): TableState {
  const copied = (file: DataFile): DataFile =>
    isPrivateJobFile(file.path) ? { ...file, path: keyInFormat2(file.path) } : file;
  const withCopies = <Files extends PrivateContent>(content: Files): Files => ({
    ...content,
    sideFiles: content.sideFiles.map(copied),
    quarantine: content.quarantine.map(copied),
  });
  const { content, draft } = state;
  return {
    ...state,
    content: content && withCopies(content),
    draft: draft && { ...draft, content: withCopies(draft.content) },
  };
}
