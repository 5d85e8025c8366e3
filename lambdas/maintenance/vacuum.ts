import pMap from 'p-map';
import { foldersOfTable } from '../../pipeline/lake-folders.ts';
import { keyOfFile } from '../lake/delta-actions.ts';
import { DeltaLog, LOG_FOLDER } from '../lake/delta-log.ts';
import { keyInFormat2 } from '../lake/job-files.ts';
import {
  StateFiles,
  type StateName,
  type StoredState,
  stateKey,
  stateNamedBy,
  stubIdOf,
} from '../lake/state-files.ts';
import type { Table } from '../lake/table.ts';
import { privateFilesOf, STATE_FOLDER } from '../lake/table-state.ts';
import { PARALLEL_TRANSFERS } from '../store/object-store.ts';
import { removableIn } from './removable-files.ts';

export interface Removed {
  readonly filesRemoved: number;
  readonly bytesRemoved: number;
}

/**
 * Removes from both of a table's folders the files that no version since the cut-off needs, and no
 * subscriber of these handoffs. It lists, then commits, and only then deletes. So a writer whose
 * uncommitted files were listed loses its own commit to this one, and starts again with new files.
 * With `latest` as the cut-off nothing is spared for being new or small, and no clock has a say.
 */
export async function vacuum(
  opened: Table,
  cutOff: Date | 'latest',
  handoffs: readonly string[],
): Promise<Removed> {
  const { lake } = opened.store;
  const logFolder = opened.store.lakeKey(LOG_FOLDER);
  const listings = foldersOfTable(opened.key).map((folder) => lake.list(`${folder}/`));
  const isThorough = cutOff === 'latest';
  const olderThan = isThorough ? undefined : cutOff.getTime();
  const old = (await Promise.all(listings))
    .flat()
    .filter(
      ({ key, modifiedAt }) => !key.startsWith(logFolder) && modifiedAt <= (olderThan ?? Infinity),
    );

  const garbage = await (await opened.latest()).untilCommitted(async (table) => {
    const { version } = table.snapshot;
    if (version < 0 && !isThorough) return [];
    const atCutOff = isThorough
      ? version
      : await new DeltaLog(table.store).versionAt(cutOff, version);
    const pinned = handoffs.flatMap((handoff) => table.state.pins?.[handoff] ?? []);
    const retainedFrom = Math.max(Math.min(atCutOff, ...pinned), table.state.retainedFrom ?? 0);
    const needed = version < 0 ? new Set() : await neededSince(table, retainedFrom);
    const isRemovable = removableIn(table);
    const unneeded = old.filter(({ key }) => !needed.has(key) && isRemovable(key));
    // The commit below outdates a state file too, so state files alone are not worth a commit.
    const stateFolder = table.store.lakeKey(STATE_FOLDER);
    if (unneeded.every(({ key }) => !isThorough && key.startsWith(stateFolder))) return [];
    const committed = await table.commit({
      operation: 'VACUUM',
      details: { files: unneeded.length, olderThan },
      state: { retainedFrom },
    });
    return committed === 'conflict' ? committed : unneeded;
  });

  await lake.delete(garbage.map(({ key }) => key));
  return {
    filesRemoved: garbage.length,
    bytesRemoved: garbage.reduce((sum, { size }) => sum + size, 0),
  };
}

/** The lake keys of the files that the versions from `oldest` on need. */
async function neededSince(table: Table, oldest: number): Promise<Set<string>> {
  const log = new DeltaLog(table.store);
  const first = await log.snapshot(oldest);
  const entries = await log.entries(oldest, table.snapshot.version);

  const [format1, format2] = [table.store.inFormat(1), table.store.inFormat(2)];
  const rowFiles = [...first.files.values(), ...entries.flat().flatMap(({ add }) => add ?? [])];
  const needed = new Set(rowFiles.map((file) => format1.lakeKey(keyOfFile(file))));
  const stubId = stubIdOf(table.snapshot);
  if (stubId !== undefined) needed.add(format1.lakeKey(stateKey(stubId)));

  const stateFiles = new StateFiles(table.store);
  const addState = async ({ id, format }: StateName): Promise<void> => {
    const stored = await stateFiles.read(id);
    for (const key of [stateKey(id), ...('missing' in stored ? [] : keysNamedBy(stored))]) {
      // A version in format 1 keeps both its files and their copies: a reader may have opened the
      // table before the migration, and a migration under way counts on the copies that it has made.
      if (format === 1) needed.add(format1.lakeKey(key));
      needed.add(format2.lakeKey(keyInFormat2(key)));
    }
  };
  const states = [
    first.transactions.values(),
    ...entries.map((entry) => entry.flatMap(({ txn }) => txn ?? [])),
  ].flatMap((transactions) => stateNamedBy(transactions) ?? []);
  await pMap(states, addState, { concurrency: PARALLEL_TRANSFERS });
  return needed;
}

function keysNamedBy({ state, parts }: StoredState): string[] {
  const { content, draft } = state;
  const files = [...(draft?.content.files ?? []), ...privateFilesOf(state)];
  const progresses = [content?.progress, draft?.content.progress, draft?.rereading];
  return [
    ...parts.map(({ key }) => key),
    ...files.map(keyOfFile),
    ...progresses.flatMap((progress) => progress?.manifests ?? []),
  ];
}
