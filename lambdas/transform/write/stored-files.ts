import { LINEAGE_COLUMNS } from '../../../pipeline/names.ts';
import { findColumn } from '../../duckdb/types.ts';
import type { Column } from '../../lake/delta-actions.ts';
import { PRIVATE_FOLDER } from '../../lake/table-state.ts';
import { FileSet } from '../file-set.ts';
import { dataColumns } from '../table-schema.ts';
import type { Target } from './write-mode.ts';

type Stored = Pick<Target, 'workspace' | 'store' | 'content'>;

export function rowFiles({ workspace, store, content }: Stored): FileSet {
  return FileSet.ofRows(workspace, store, content);
}

/** A merge's tombstones, which are rows, or scd2's observations, which add a time and a kind. */
export function sideFiles({ workspace, store, content }: Stored): FileSet {
  const validFrom = content.layout.mode === 'scd2' && findColumn(content.columns, 'valid_from');
  const columns: readonly Column[] = validFrom
    ? [
        { name: '__at', type: validFrom.type },
        ...dataColumns(content.columns, content.layout),
        ...content.columns.filter(({ name }) => LINEAGE_COLUMNS.includes(name)),
        { name: '__kind', type: 'string' },
      ]
    : content.columns;
  const folder = `${PRIVATE_FOLDER}side/`;
  return new FileSet(workspace, { store, folder, columns, partitionBy: [] }, content.sideFiles);
}
