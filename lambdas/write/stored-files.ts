import { LINEAGE_COLUMNS } from '../../pipeline/names.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import { bytesOf, type Column } from '../lake/delta-actions.ts';
import { PRIVATE_FOLDER } from '../lake/table-state.ts';
import { FileSet } from '../sql/file-set.ts';
import { dataColumns } from '../sql/table-schema.ts';
import { findColumn } from '../sql/types.ts';
import { TARGET_FILE_BYTES } from '../sql/write-files.ts';
import type { Target } from './modes/write-mode.ts';

/** All that it takes to read a table's files. */
export type Stored = Pick<Target, 'workspace' | 'store' | 'content'>;

const SMALLEST_TARGET_BYTES = 2 * 2 ** 20;
const FILES_AIMED_AT = 500;

/** A keyed write or a refresh rewrites each file that it touches, so they are as small as the log can bear. */
function fileBytesOf({ layout, refresh, files }: Stored['content']): number {
  if (!layout.key && !refresh) return TARGET_FILE_BYTES;
  const bytes = bytesOf(files);
  return Math.min(
    TARGET_FILE_BYTES,
    Math.max(SMALLEST_TARGET_BYTES, Math.floor(bytes / FILES_AIMED_AT)),
  );
}

export function rowFiles({ workspace, store, content }: Stored): FileSet {
  const { columns, partitionBy, files } = content;
  return new FileSet(
    workspace,
    { store, folder: '', columns, partitionBy, fileBytes: fileBytesOf(content) },
    files,
  );
}

/** A merge's tombstones, which are rows, or scd2's observations, which add a time and a kind. */
export function sideFiles({ workspace, store, content }: Stored): FileSet {
  const validFrom =
    writeTraits(content.layout).keepsVersions && findColumn(content.columns, 'valid_from');
  const columns: readonly Column[] = validFrom
    ? [
        { name: '__at', type: validFrom.type },
        ...dataColumns(content.columns, content.layout),
        ...content.columns.filter(({ name }) => LINEAGE_COLUMNS.includes(name)),
        { name: '__kind', type: 'string' },
      ]
    : content.columns;
  const folder = `${PRIVATE_FOLDER}side/`;
  return new FileSet(
    workspace,
    { store, folder, columns, partitionBy: [], fileBytes: fileBytesOf(content) },
    content.sideFiles,
  );
}
