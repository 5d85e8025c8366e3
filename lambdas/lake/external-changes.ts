// Notices the commits in which another tool changed a table's rows.
import type { Action } from './delta-actions.ts';
import type { DeltaLog } from './delta-log.ts';
import { stateNamedBy } from './state-files.ts';
import type { TableState } from './table-state.ts';

export interface ExternalChange {
  /** The latest version in which another tool changed the rows. */
  readonly version: number;
  /** The version of steplake's last commit before it. */
  readonly after: number;
}

/** Looks at the commits that follow the state's own. Usually there are none, and nothing is read. */
export async function findExternalChange(
  log: DeltaLog,
  state: TableState,
  latest: number,
): Promise<ExternalChange | undefined> {
  if (!state.content) return undefined;
  let changed: number | undefined;
  let version = latest;
  for (; version > (state.version ?? -1); version--) {
    const entry = await log.findEntry(version);
    // A state in format 1 does not record its version, so its commit is found by its `txn` action.
    if (entry && stateNamedBy(entry.flatMap(({ txn }) => txn ?? []))) break;
    // An entry that another tool has deleted may have changed anything.
    if (!entry || entry.some(changesRows)) changed ??= version;
    if (changed !== undefined && state.version !== undefined)
      return { version: changed, after: state.version };
  }
  return changed === undefined ? undefined : { version: changed, after: version };
}

/** A compaction marks its files with `dataChange: false`. */
function changesRows({ add, remove }: Action): boolean {
  const file = add ?? remove;
  return file !== undefined && file.dataChange !== false;
}

/**
 * The state as if steplake had replaced the rows itself, which makes dependants rebuild. Every
 * reader derives the same numbers from the log, and the table's next commit stores them.
 */
export function afterExternalChange(state: TableState, change: ExternalChange): TableState {
  // Counting versions gives each further change a position of its own.
  const commits = change.version - change.after;
  const seq = state.seq + commits;
  return {
    ...state,
    seq,
    lastExternalChange: change.version,
    // A draft was built beside the old rows, and would undo the change.
    draft: undefined,
    content: state.content && {
      ...state.content,
      generation: state.content.generation + commits,
      dataSeq: seq,
      backfilledBy: undefined,
      refresh: undefined,
    },
  };
}
