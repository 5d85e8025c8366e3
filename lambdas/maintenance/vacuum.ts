import pMap from 'p-map';
import { keyOfFile } from '../lake/delta-actions.ts';
import { DeltaLog, LOG_FOLDER } from '../lake/delta-log.ts';
import { readState, type Table } from '../lake/table.ts';
import { STATE_APP_ID, stateKey, type TableState } from '../lake/table-state.ts';
import { PARALLEL_TRANSFERS } from '../store/object-store.ts';

export interface Removed {
  readonly filesRemoved: number;
  readonly bytesRemoved: number;
}

/**
 * Removes the files that no version since the cut-off needs, and no subscriber of these handoffs. It lists first, then commits, and
 * only then deletes. So a writer whose uncommitted files were listed loses its own commit to this
 * one, and starts again with new files.
 */
export async function vacuum(
  opened: Table,
  cutOff: Date,
  handoffs: readonly string[],
): Promise<Removed> {
  const { store } = opened;
  const old = (await store.list('')).filter(
    ({ key, modifiedAt }) => !key.startsWith(LOG_FOLDER) && modifiedAt <= cutOff.getTime(),
  );

  const garbage = await (await opened.latest()).untilCommitted(async (table) => {
    const { version } = table.snapshot;
    if (version < 0) return [];
    const atCutOff = await new DeltaLog(store).versionAt(cutOff, version);
    const pinned = handoffs.flatMap((handoff) => table.state.pins?.[handoff] ?? []);
    const retainedFrom = Math.max(Math.min(atCutOff, ...pinned), table.state.retainedFrom ?? 0);
    const needed = await neededSince(table, retainedFrom);
    const unneeded = old.filter(({ key }) => !needed.has(key));
    // The commit below outdates a state file too, so those alone are not worth one.
    if (unneeded.every(({ key }) => isStateKey(key))) return [];
    const committed = await table.commit({
      operation: 'VACUUM',
      details: { files: unneeded.length, olderThan: cutOff.getTime() },
      state: { retainedFrom },
    });
    return committed === 'conflict' ? committed : unneeded;
  });

  await store.delete(garbage.map(({ key }) => key));
  return {
    filesRemoved: garbage.length,
    bytesRemoved: garbage.reduce((sum, { size }) => sum + size, 0),
  };
}

function isStateKey(key: string): boolean {
  return key === stateKey(Number(/(\d+)\.json$/.exec(key)?.[1]));
}

async function neededSince(table: Table, oldest: number): Promise<Set<string>> {
  const log = new DeltaLog(table.store);
  const first = await log.snapshot(oldest);
  const later = Array.from(
    { length: table.snapshot.version - oldest },
    (_, index) => oldest + 1 + index,
  );
  const actions = (
    await pMap(later, (version) => log.entry(version), { concurrency: PARALLEL_TRANSFERS })
  ).flat();

  const needed = new Set(
    [...first.files.values(), ...actions.flatMap(({ add }) => add ?? [])].map(keyOfFile),
  );
  const stateIds = [...first.transactions.values(), ...actions.flatMap(({ txn }) => txn ?? [])]
    .filter(({ appId }) => appId === STATE_APP_ID)
    .map(({ version }) => version);
  const addState = async (id: number): Promise<void> => {
    for (const key of [stateKey(id), ...keysNamedBy(await readState(table.store, id))])
      needed.add(key);
  };
  await pMap(stateIds, addState, { concurrency: PARALLEL_TRANSFERS });
  return needed;
}

function keysNamedBy(state: TableState | undefined): string[] {
  const { content, draft } = state ?? {};
  const contents = [content, draft?.content].flatMap((one) => one ?? []);
  const files = [
    ...(draft?.content.files ?? []),
    ...contents.flatMap(({ sideFiles, quarantine }) => [...sideFiles, ...quarantine]),
  ];
  const progresses = [draft?.rereading, ...contents.map(({ progress }) => progress)];
  return [...files.map(keyOfFile), ...progresses.flatMap((progress) => progress?.manifests ?? [])];
}
