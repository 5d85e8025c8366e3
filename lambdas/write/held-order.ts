// In a replay, a held row beats a stored row with the same key and `orderBy` if it arrived later. The
// stored row's `_seq` usually says when it arrived, but it misleads in two cases: a row that is sent
// again unchanged keeps its old `_seq`, and a row that is released or rebuilt gets a new one. After
// such a write, this moves the `__came_at` of the held rows to the right side of that `_seq`.

import { SEQ } from '../../pipeline/names.ts';
import { columnList, sameValues } from '../../pipeline/sql.ts';
import { isKeyed } from '../../pipeline/traits.ts';
import { justAfter } from '../sql/batch.ts';
import type { FileSet } from '../sql/file-set.ts';
import { findColumn } from '../sql/types.ts';
import { retypeHeldRows } from './held-rows.ts';
import type { WriteResult } from './modes/write-mode.ts';
import type { CheckedBatch } from './rules.ts';
import type { WriteContext } from './write-context.ts';

const BEFORE_EVERY_COMMIT = -1;

export async function keepArrivalOrder(
  { entity, workspace, table }: WriteContext,
  quarantine: FileSet,
  { content, counts, winners }: WriteResult,
  { hasArrivalOrder }: CheckedBatch,
): Promise<FileSet> {
  const { write } = entity;
  const seqMisleads = hasArrivalOrder || Boolean(counts.rowsUnchanged);
  if (!isKeyed(write) || !winners || !seqMisleads || quarantine.files.length === 0)
    return quarantine;

  const rows = `(from ${await quarantine.scan()} where not __unread)`;
  const held = retypeHeldRows(workspace, entity, rows, content.columns);
  const slot = [...new Set([...write.key, ...write.orderBy])].flatMap(
    (name) => findColumn(held.columns, name) ?? [],
  );
  const seq = table.nextSeq;
  const moves = await workspace.table(
    'moves',
    `select distinct ${columnList(slot, 'held.__raw')}, held.__came_at as __moved_from,
      if(held.__came_at < winner.__came_at, ${BEFORE_EVERY_COMMIT}, ${justAfter(seq, 'held.__came_at')}) as __moved_to
    from ${held.relation} as held join ${winners} as winner on ${sameValues(slot, 'held', 'winner')}
    where held.__came_at <> ${BEFORE_EVERY_COMMIT}
      and (held.__came_at < winner.__came_at or held.__came_at > winner.__came_at and held.__came_at <= ${seq})`,
  );
  if ((await workspace.db.count(moves)) === 0) return quarantine;

  const isMoved = `not stored.__unread and ${sameValues(slot, 'stored', 'move')}
    and coalesce(stored.__came_at, stored.${SEQ}) = move.__moved_from`;
  return quarantine.edit({
    removeWhere: `exists (from ${moves} as move where ${isMoved})`,
    add: `select stored.* replace (move.__moved_to as __came_at)
      from ${rows} as stored join ${moves} as move on ${isMoved}`,
  });
}
