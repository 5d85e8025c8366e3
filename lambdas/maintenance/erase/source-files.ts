import { LANDING_KEY_SQL } from '../../../pipeline/archive-members.ts';
import { BACKFILL_ORIGIN, SOURCE_FILE } from '../../../pipeline/names.ts';
import { findColumn } from '../../sql/types.ts';
import { quarantineOf } from '../../write/quarantine.ts';
import type { Stored } from '../../write/stored-files.ts';
import { rowFiles, sideFiles } from '../../write/stored-files.ts';
import type { FoundInTable } from '../../write/stored-subjects.ts';

/** The landing files that the found rows came from. */
export async function sourceFilesOf(stored: Stored, found: FoundInTable): Promise<string[]> {
  const { workspace, store, content } = stored;
  const keys = new Set<string>();
  for (const [all, { files, condition }] of [
    [rowFiles(stored), found.rows],
    [sideFiles(stored), found.side],
    [quarantineOf(workspace, store, content), found.held],
  ] as const) {
    if (files.length === 0 || !findColumn(all.layout.columns, SOURCE_FILE)) continue;
    const paths = new Set(files.map(({ path }) => path));
    const rows = await all.where(({ path }) => paths.has(path)).scan();
    const sources = await workspace.db.rows<{ key: string }>(
      `select distinct ${LANDING_KEY_SQL} as key from ${rows} as stored
      where ${condition} and ${SOURCE_FILE} is not null`,
    );
    for (const { key } of sources) if (!key.startsWith(BACKFILL_ORIGIN)) keys.add(key);
  }
  return [...keys];
}
