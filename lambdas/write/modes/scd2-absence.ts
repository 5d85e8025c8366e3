import { SNAPSHOT_DATE } from '../../../pipeline/names.ts';
import type { KeyedWritePlan } from '../../../pipeline/plan.ts';
import { columnList, matchedIn, sameValues, timestamp } from '../../../pipeline/sql.ts';
import { isDated } from '../../../pipeline/traits.ts';
import { equalRows } from '../../sql/comparable.ts';
import type { FileSet } from '../../sql/file-set.ts';
import { dataColumns } from '../../sql/table-schema.ts';
import { emptyRelation } from '../../sql/types.ts';
import type { Target, WriteBatch } from './write-mode.ts';

/**
 * A table of the observations that `whenMissing` infers:
 * - `held`: a dated snapshot had the key, though its row went to the quarantine;
 * - `missing`: an input that was read whole no longer has the key;
 * - `returned`: it has the key again, in a row that is dated before it went missing.
 *
 * Absence from a dated snapshot is not stored. It follows from the dates, so late files fix it.
 */
export async function observeAbsence(
  target: Target<KeyedWritePlan>,
  observations: FileSet,
  batch: WriteBatch,
): Promise<string> {
  const { workspace, write, content } = target;
  const keys = columnList(write.key);

  if (isDated(write)) {
    return workspace.table(
      'inferred',
      `from (select distinct ${keys}, ${SNAPSHOT_DATE} as __at, 'held' as __kind from ${batch.heldBack}) as held
      where not ${matchedIn(await observations.scan(), [...write.key, '__at'], 'held')}`,
    );
  }
  if (write.whenMissing === 'keep' || !batch.whole) {
    return workspace.table('inferred', `from ${emptyRelation(observations.layout.columns)}`);
  }

  const latestOf = (rows: string): string =>
    `(from ${rows} qualify row_number() over (partition by ${keys} order by __at desc) = 1)`;
  const latest = await workspace.table('latest', `from ${latestOf(await observations.scan())}`);
  const now = `greatest(${timestamp(target.asOf)}, latest.__at + interval 1 microsecond)`;
  const unchanged = equalRows(dataColumns(content.columns, content.layout), 'latest', 'arriving');
  return workspace.table(
    'inferred',
    `select ${keys}, ${now} as __at, 'missing' as __kind from ${latest} as latest
    where __kind in ('row', 'returned')
      and not ${matchedIn(batch.rows, write.key, 'latest')}
      and not ${matchedIn(batch.heldBack, write.key, 'latest')}
    union all by name
    select arriving.* replace (${now} as __at, 'returned' as __kind)
    from ${latestOf(batch.rows)} as arriving
    join ${latest} as latest on ${sameValues(write.key, 'latest', 'arriving')}
    where not arriving.__deleted
      and (latest.__kind = 'missing' or latest.__kind = 'returned' and not (${unchanged}))`,
  );
}
