import { RUN_ID, SEQ } from '../../../pipeline/names.ts';
import type { WritePlan } from '../../../pipeline/plan.ts';
import { columnList } from '../../../pipeline/sql.ts';
import { exactValues } from '../../sql/change-set.ts';
import type { FileSet } from '../../sql/file-set.ts';
import { rowFiles } from '../stored-files.ts';
import { append } from './append.ts';
import type { Replaced, Target, WriteBatch, WriteMode } from './write-mode.ts';

/** It appends to an empty draft, which then replaces the table. A refresh replaces only some rows. */
export const overwrite: WriteMode<WritePlan> = {
  ...append,

  async write(target, batch) {
    const { replaces } = batch;
    if (!replaces) return append.write(target, batch);

    const stored = rowFiles(target);
    const among = await stored.mayHold(...replaces.where);
    const slice = target.content.refresh?.slice;
    const sortBy = slice === undefined ? undefined : [slice];
    const { files, removedRows } =
      replaces.keepsEqualRows && among.files.length > 0
        ? await replaceDiffering(target, batch, replaces, { among, sortBy })
        : {
            ...(await stored.edit({
              removeWhere: replaces.condition,
              among,
              add: `from ${batch.rows}`,
              sortBy,
            })),
            removedRows: among.files.length > 0,
          };
    const content = { ...target.content, files };
    return { content, counts: { rowsWritten: batch.count }, removedRows };
  },
};

/** A row that equals a stored one stays as it is, with its stamps, and so does a file of such rows. */
async function replaceDiffering(
  target: Target,
  batch: WriteBatch,
  { condition }: Replaced,
  { among, sortBy }: { among: FileSet; sortBy?: readonly string[] },
): Promise<Pick<FileSet, 'files'> & { removedRows: boolean }> {
  const { workspace, content } = target;
  const names = columnList(content.columns);
  const compared = content.columns.filter(({ name }) => name !== RUN_ID && name !== SEQ);
  // Stored rows are numbered upwards from 1, and arriving ones downwards from -1.
  const stored = await workspace.table(
    'stored',
    `select row_number() over () as __row, * from ${await among.scan({ withPath: true })}`,
  );
  const arriving = await workspace.table(
    'arriving',
    `select -row_number() over () as __row, ${names} from ${batch.rows}`,
  );
  const unmatched = await workspace.table(
    'unmatched',
    `select unnest(if(surplus > 0, copies[-surplus:], copies[:-surplus])) as __row from (
      select list_sort(list(__row)) as copies, sum(sign(__row))::bigint as surplus
      from (
        select __row, ${names} from ${stored} as stored where ${condition}
        union all from ${arriving}
      ) as both_sides
      group by ${exactValues(compared, 'both_sides')} having sum(sign(__row)) <> 0)`,
  );

  const isUnmatched = `__row in (from ${unmatched})`;
  const touched = `select distinct __path from ${stored} where ${isUnmatched}`;
  const hits = await workspace.db.rows<{ __path: string }>(touched);
  const paths = new Set(hits.map(({ __path }) => __path));
  const { files } = await rowFiles(target)
    .where(({ path }) => !paths.has(path))
    .append(`
      select ${names} from ${stored} where __path in (${touched}) and not ${isUnmatched}
      union all select ${names} from ${arriving} where ${isUnmatched}
      ${sortBy ? `order by ${columnList(sortBy)}` : ''}`);
  return { files, removedRows: paths.size > 0 };
}
