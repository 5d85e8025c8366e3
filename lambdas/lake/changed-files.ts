// Data files never change, so what changed in a table is the rows of the files that it gained, less
// the rows of those that it lost. That holds for every kind of write, and for other tools' too.

import type { ObjectStore } from '../store/object-store.ts';
import { type Action, bytesOf, type DataFile, keyOfFile, shapeOf } from './delta-actions.ts';
import { DeltaLog } from './delta-log.ts';
import type { Snapshot } from './snapshot.ts';
import type { Table } from './table.ts';
import type { LogVersion } from './table-state.ts';

export interface FileChanges {
  readonly added: readonly DataFile[];
  readonly removed: readonly DataFile[];
}

export interface ChangedFiles extends FileChanges {
  /** All the files of the earlier version. Those that the changes do not name may have been vacuumed. */
  readonly before: readonly DataFile[];
}

// Each commit is one request. Past this many, the two versions' lists of files are compared instead.
const MAX_COMMITS_FOLLOWED = 500;

/** Undefined where there is no change set: a file of it is gone, or that version had other columns. */
export async function changedFiles(
  table: Table,
  since: LogVersion | undefined,
): Promise<ChangedFiles | undefined> {
  const earlier = await snapshotAt(table, since);
  const now = table.snapshot;
  if (!earlier || shapeOf(earlier.metadata) !== shapeOf(now.metadata)) return undefined;

  const before = [...earlier.files.values()];
  const compared = compareFiles(earlier, now);
  const followed =
    compared.removed.length > 0 ? await withoutCompactions(table, earlier) : undefined;
  const isLess = followed && bytesChanged(followed) < bytesChanged(compared);
  const changes = isLess ? followed : compared;
  // A version past its retention has lost only some of its files, and often none that matter here.
  const isReadable = table.retains(earlier.version) || (await allExist(table, changes));
  return isReadable ? { before, ...changes } : undefined;
}

export function compareFiles(earlier: Snapshot, later: Snapshot): FileChanges {
  return {
    added: [...later.files.values()].filter(({ path }) => !earlier.files.has(path)),
    removed: [...earlier.files.values()].filter(({ path }) => !later.files.has(path)),
  };
}

/** Whether no vacuum has taken any of the files. Those of the table's snapshot are taken to be there. */
export async function allExist(
  { store, snapshot }: { readonly store: ObjectStore; readonly snapshot: Snapshot },
  { added, removed }: FileChanges,
): Promise<boolean> {
  const doubtful = [...added, ...removed].filter(({ path }) => !snapshot.files.has(path));
  const listed = doubtful.length > 0 ? await store.list('') : [];
  const keys = new Set(listed.map(({ key }) => key));
  return doubtful.every((file) => keys.has(keyOfFile(file)));
}

/** Undefined if the version is of another log. Its files may have been vacuumed. */
export async function snapshotAt(
  table: Table,
  wanted: LogVersion | undefined,
): Promise<Snapshot | undefined> {
  const { snapshot, store, logVersion } = table;
  if (!wanted || wanted.log !== logVersion?.log || wanted.version > snapshot.version)
    return undefined;
  return wanted.version === snapshot.version
    ? snapshot
    : new DeltaLog(store).snapshot(wanted.version);
}

export function bytesChanged({ added, removed }: FileChanges): number {
  return bytesOf(added) + bytesOf(removed);
}

/** Adds up the commits one by one. Another tool's compaction may have changed values, so it counts. */
async function withoutCompactions(
  { store, snapshot }: Table,
  earlier: Snapshot,
): Promise<FileChanges | undefined> {
  if (snapshot.version - earlier.version > MAX_COMMITS_FOLLOWED) return undefined;
  const entries = await new DeltaLog(store).findEntries(earlier.version, snapshot.version);

  const shape = shapeOf(earlier.metadata);
  const changesShape = ({ metaData }: Action): boolean =>
    metaData !== undefined && shapeOf(metaData) !== shape;
  // A `remove` need not repeat its file's partition values, so they are taken from the `add`.
  const known = new Map(earlier.files);
  const weights = new Map<string, number>();
  for (const entry of entries) {
    if (!entry || entry.some(changesShape)) return undefined;
    if (!isOurs(entry) && entry.some(({ add }) => add && known.has(add.path))) return undefined;
    for (const { add, remove } of entry) {
      const file = add ?? remove;
      if (add) known.set(add.path, add);
      if (!file || (isOurs(entry) && !file.dataChange)) continue;
      weights.set(file.path, (weights.get(file.path) ?? 0) + (add ? 1 : -1));
    }
  }
  // A restore can bring back a file that a compaction replaced, which then counts twice.
  if ([...weights.values()].some((weight) => Math.abs(weight) > 1)) return undefined;
  const weighing = (weight: number): DataFile[] =>
    [...known.values()].filter(({ path }) => weights.get(path) === weight);
  return { added: weighing(1), removed: weighing(-1) };
}

function isOurs(entry: readonly Action[]): boolean {
  return entry.some(({ commitInfo }) => commitInfo?.engineInfo === 'steplake');
}
