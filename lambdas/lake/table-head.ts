// Reads how a table stands from the end of its log, without replaying the log. So a handler with
// little memory can ask about thousands of tables, however many files each has.
import type { EntityKey } from '../../pipeline/names.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { DeltaLog } from './delta-log.ts';
import { afterExternalChange, findExternalChange } from './external-changes.ts';
import { StateFiles, type StateName, stateNamedBy } from './state-files.ts';
import { positionOf, type Table } from './table.ts';
import { TableFolders } from './table-folders.ts';

/** What `Table.open` gives, less the columns and the data files. */
export type TableHead = Pick<Table, 'store' | 'state' | 'position' | 'changedExternally'>;

const MOST_ENTRIES_READ = 10;

/** Undefined where there is no table, or where only `Table.open` can tell how it stands. */
export async function readTableHead(
  lake: ObjectStore,
  key: EntityKey,
): Promise<TableHead | undefined> {
  const folders = new TableFolders(lake, key, 1);
  const log = new DeltaLog(folders);
  const latest = await log.latestVersion();
  const named = await latestStateName(log, latest);
  if (!named) return undefined;

  const store = folders.inFormat(named.format);
  const [stored, first] = await Promise.all([
    new StateFiles(store).read(named.id),
    log.findEntry(0),
  ]);
  const deltaId = first?.find(({ metaData }) => metaData)?.metaData?.id;
  if ('missing' in stored || !deltaId) return undefined;

  const change = await findExternalChange(log, stored.state, latest);
  const state = change ? afterExternalChange(stored.state, change) : stored.state;
  return {
    store,
    state,
    position: positionOf(state, deltaId),
    changedExternally: change !== undefined,
  };
}

/** Looks back past other tools' commits, unless one of them altered more than the table's files. */
async function latestStateName(log: DeltaLog, latest: number): Promise<StateName | undefined> {
  for (let version = latest; version > Math.max(-1, latest - MOST_ENTRIES_READ); version--) {
    const entry = await log.findEntry(version);
    if (!entry) return undefined;
    const named = stateNamedBy(entry.flatMap(({ txn }) => txn ?? []));
    if (named || entry.some(({ protocol, metaData }) => protocol ?? metaData)) return named;
  }
  return undefined;
}
