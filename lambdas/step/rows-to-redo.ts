// Which of the rows that a backfill reads again it writes again.

import { columnList, matchedIn, sameValues } from '../../pipeline/sql.ts';
import { isKeyed, ordersByArrival, sourceTraits, writeTraits } from '../../pipeline/traits.ts';
import type { Content } from '../lake/table-state.ts';
import type { SourceRead } from '../sources/source.ts';
import type { Batch } from '../sql/batch.ts';
import { filtered } from '../sql/batch.ts';
import { findColumn } from '../sql/types.ts';
import { quarantineOf } from '../write/quarantine.ts';
import { rowFiles, sideFiles } from '../write/stored-files.ts';
import { targetOf } from '../write/write-context.ts';
import type { StepContext } from './load.ts';
import { RebuildNeeded } from './range-checks.ts';
import { inRange, keysInRange } from './time-range.ts';

/** The range's rows, and for a merge the others of each key that it cleared: one may now be the latest. */
export async function rowsToRedo(
  context: StepContext,
  draft: Content,
  { batch, whole }: SourceRead,
): Promise<Batch> {
  const { entity, workspace, table } = context;
  const { write } = entity;
  const inside = inRange(context);
  const published = table.content;
  if (!isKeyed(write) || writeTraits(write).keepsVersions || !published)
    return filtered(batch, inside);

  const cleared = await workspace.table(
    'cleared',
    await keysInRange(context, published, write.key),
  );
  const isRival = `${matchedIn(cleared, write.key, 'arriving')} and not ${await isHeld(context, draft, batch)}`;
  if (whole || !ordersByArrival(write)) return filtered(batch, `${inside} or ${isRival}`);

  const keys = columnList(write.key);
  const redone = await workspace.table(
    'redone',
    `(${await keysInRange(context, draft, write.key)}) union select ${keys} from ${batch.relation} where ${inside}`,
  );
  const affected = await workspace.table('affected', `from ${cleared} union from ${redone}`);
  const target = targetOf(context, draft);
  const where = [{ key: write.key, in: affected }];
  const keysOutside = (relations: readonly string[]): string =>
    `(from (${relations.map((rows) => `select ${keys} from ${rows} where not ${inside}`).join(' union all ')}) as outside
      where ${matchedIn(affected, write.key, 'outside')})`;
  const stored = [await rowFiles(target).scan({ where }), await sideFiles(target).scan({ where })];

  // A rebuild reads a table's rows as one batch, and knows no order among them. So the row that won stays.
  if (sourceTraits(entity.source).derived) {
    const wonOutside = matchedIn(keysOutside(stored), write.key, 'arriving');
    return filtered(
      batch,
      `if(${inside}, not ${wonOutside}, ${isRival} and not ${matchedIn(redone, write.key, 'arriving')})`,
    );
  }
  if ((await workspace.db.count(keysOutside([batch.relation, ...stored]))) === 0)
    return filtered(batch, inside);
  throw new RebuildNeeded(
    'a key has rows inside and outside the range, and no orderBy says which is the latest',
  );
}

/** True of an arriving row that the quarantine holds. Outside the range, only a replay releases it. */
async function isHeld(
  { workspace, table }: StepContext,
  draft: Content,
  batch: Batch,
): Promise<string> {
  if (draft.quarantine.length === 0) return 'false';
  const quarantine = quarantineOf(workspace, table.store, draft);
  const columns = batch.columns.filter(({ name }) => findColumn(quarantine.layout.columns, name));
  return `exists (from ${await quarantine.scan()} as held where ${sameValues(columns, 'held', 'arriving.__raw')})`;
}
