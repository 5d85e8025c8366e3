// Most rows of a large load are the only one of their key. They win it unopposed, so they are neither
// ranked nor copied on their way to the files.

import { columnList, matchedIn } from '../../../pipeline/sql.ts';
import type { Workspace } from '../../sql/workspace.ts';

export interface Rivalry {
  /** The arriving rows whose key has another row, arriving or stored. Absent if there are none. */
  readonly rivals?: string;
  /** All the others. */
  readonly unopposed: string;
  readonly rowsUnopposed: number;
}

/** A table of a relation's keys, each with the number of its `__rows`. */
export function countKeys(
  workspace: Workspace,
  rows: string,
  key: readonly string[],
): Promise<string> {
  return workspace.table(
    'keys',
    `select ${columnList(key)}, count(*) as __rows from ${rows} group by all`,
  );
}

/** `keys` is what `countKeys` gave for the arriving rows. */
export async function splitByRivalry(
  workspace: Workspace,
  { arriving, keys, stored }: { arriving: string; keys: string; stored: string },
  key: readonly string[],
): Promise<Rivalry> {
  const contested = await workspace.table(
    'contested',
    `from ${keys} as counted where __rows > 1 or ${matchedIn(stored, key, 'counted')}`,
  );
  const counts = await workspace.db.row<{ keys: number; contested: number }>(
    `select (select count(*) from ${keys}) as keys, count(*) as contested from ${contested}`,
  );
  const rowsUnopposed = counts.keys - counts.contested;
  if (counts.contested === 0) return { unopposed: arriving, rowsUnopposed };
  if (rowsUnopposed === 0)
    return { rivals: arriving, unopposed: `(from ${arriving} limit 0)`, rowsUnopposed };

  const isContested = matchedIn(contested, key, 'arriving');
  return {
    rivals: `(from ${arriving} as arriving where ${isContested})`,
    unopposed: `(from ${arriving} as arriving where not ${isContested})`,
    rowsUnopposed,
  };
}
