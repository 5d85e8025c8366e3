// The guard for loads that discard stored rows: without `--force`, all of them must be loadable again.

import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { BACKFILL_ORIGIN, REPLAY_PREFIX, RUN_ID, SEQ, SOURCE_FILE } from '../../pipeline/names.ts';
import { identifier, literal } from '../../pipeline/sql.ts';
import { count, listSome } from '../../pipeline/text.ts';
import { dropsMissingKeys, sourceTraits, writeTraits } from '../../pipeline/traits.ts';
import type { Column } from '../lake/delta-actions.ts';
import type { Content, Discard } from '../lake/table-state.ts';
import type { LostInput } from '../sources/source.ts';
import type { Batch } from '../sql/batch.ts';
import { dataColumns } from '../sql/table-schema.ts';
import { findColumn } from '../sql/types.ts';
import { retypeHeldRows } from '../write/held-rows.ts';
import { quarantineOf } from '../write/quarantine.ts';
import { rowFiles, sideFiles } from '../write/stored-files.ts';
import { targetOf } from '../write/write-context.ts';
import type { Load, StepContext } from './load.ts';
import { heldInRange, inRange, scanRange } from './time-range.ts';

/** Refuses a load whose source knows that some of the discarded rows' inputs are gone. */
export async function requireInputs(
  context: StepContext,
  discarded: Content,
  load: Load,
): Promise<void> {
  const { discards } = load;
  if (!discards || context.request.options.force) return;
  const whole = discards.rows === 'all';
  const retaken = whole ? load.content?.progress : load.rereading;
  const lost = (await context.source.lostInputs?.(discarded.progress, retaken)) ?? [];
  const needed = whole ? lost : await withRowsInRange(context, discarded, lost);
  if (needed.length === 0) return;

  const names = listSome(needed.map(({ name }) => name));
  const canReturn = needed.some(({ name, file }) => name === file);
  throw refusal(
    discards,
    `the rows of ${count(needed.length, 'input')} that can no longer be read: ${names}`,
    canReturn
      ? 'Put them back, or pass --force to do without them.'
      : 'Pass --force to do without them.',
  );
}

/** A source that gives only the present cannot say what is gone, so its batch is compared with the table. */
export async function requireRestated(
  context: StepContext,
  { discards }: Load,
  batch: Batch,
): Promise<void> {
  const { entity, table, workspace, request } = context;
  const stored = table.content;
  if (!discards || !stored || request.options.force) return;
  const { replacesTable, keepsVersions, keyed } = writeTraits(stored.layout);
  // These hold only the present themselves.
  if (replacesTable || (dropsMissingKeys(entity.write) && !keepsVersions)) return;

  const identity = identityOf(context, stored)
    .filter(({ name }) => findColumn(batch.columns, name))
    .map(({ name }) => `${identifier(name)}::varchar`);
  // The feeds' backfills are kept in the lake, and enter again.
  const isOwn = entity.takesBackfills
    ? `(${SOURCE_FILE} ^@ ${literal(BACKFILL_ORIGIN)}) is not true`
    : 'true';
  const discarded = (await discardedRows(context, stored, discards)).map(
    (rows) => `select ${['1', ...identity]} from ${rows} where ${isOwn}`,
  );
  const lost = await workspace.db.count(
    `((${discarded.join(' union all ')}) except ${keyed ? '' : 'all'} select ${['1', ...identity]} from ${batch.relation})`,
  );
  if (lost === 0) return;

  const remedy =
    discards.rows === 'range'
      ? 'Have the source fetch the range from its context, leave the entity out of the backfill, or pass --force.'
      : 'Leave the entity out of the run, or pass --force to do without them.';
  throw refusal(discards, `${count(lost, 'row')}, as the source gives only the present`, remedy);
}

/** The stored rows and the held ones, as typed relations. */
async function discardedRows(
  context: StepContext,
  stored: Content,
  { rows }: Discard,
): Promise<string[]> {
  const { entity, workspace, table } = context;
  const files = rowFiles(targetOf(context, stored));
  const quarantine = await quarantineOf(workspace, table.store, stored).scan();
  const { relation: held } = retypeHeldRows(workspace, entity, quarantine, stored.columns);
  return rows === 'all'
    ? [await files.scan(), held]
    : [await scanRange(context, files), `(from ${held} where ${inRange(context)})`];
}

function refusal({ action }: Discard, loss: string, suggestion: string): UnsafeWriteError {
  return new UnsafeWriteError(`${action} would lose ${loss}.`, { suggestion });
}

/** The columns by which a stored row is known again. A mended query may change all but its time. */
function identityOf({ entity }: StepContext, { layout, columns }: Content): Column[] {
  const named = layout.key
    ? [...layout.key, ...(layout.orderBy ?? [])]
    : sourceTraits(entity.source).derived && [entity.timeColumn ?? ''];
  return named
    ? named.flatMap((name) => findColumn(columns, name) ?? [])
    : dataColumns(columns, layout);
}

async function withRowsInRange(
  context: StepContext,
  content: Content,
  lost: readonly LostInput[],
): Promise<LostInput[]> {
  const { entity, workspace, table } = context;
  if (!lost.some(({ file }) => file) || !findColumn(content.columns, entity.timeColumn as string))
    return [];

  const target = targetOf(context, content);
  const quarantine = quarantineOf(workspace, table.store, content);
  const parts = [
    await scanRange(context, rowFiles(target)),
    await scanRange(context, sideFiles(target)),
    `${await quarantine.scan()} as stored where ${await heldInRange(context, content)}`,
  ].map((rows) => `select ${SOURCE_FILE}, ${SEQ}, ${RUN_ID} from ${rows}`);
  // A replay stamps its rows anew, so they may be of any age.
  const found = await workspace.db.rows<{ file: string; oldest: number }>(`
    select ${SOURCE_FILE} as file, min(if(${RUN_ID} ^@ ${literal(REPLAY_PREFIX)}, 0, ${SEQ})) as oldest
    from (${parts.join(' union all ')}) group by 1`);
  const oldest = new Map(found.map((row) => [row.file, row.oldest]));
  return lost.filter(
    ({ file = '', beforeSeq = Infinity }) => (oldest.get(file) ?? Infinity) < beforeSeq,
  );
}
