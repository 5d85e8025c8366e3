// Finds and removes erased subjects among the rows that a table stores.

import type { EntityPlan, WritePlan } from '../../pipeline/plan.ts';
import { columnList, identifier, literal, literalList, matchedIn } from '../../pipeline/sql.ts';
import { writeTraits } from '../../pipeline/traits.ts';
import type { DataFile } from '../lake/delta-actions.ts';
import { spellId } from '../lake/subject-ids.ts';
import type { Content } from '../lake/table-state.ts';
import type { FileSet } from '../sql/file-set.ts';
import type { Filter } from '../sql/prune.ts';
import { emptyRelation, findColumn, toSqlType } from '../sql/types.ts';
import { ERASED_RECORD, type ErasedIds } from './erased-ids.ts';
import { retypeHeldRows } from './held-rows.ts';
import { retractRows } from './modes/modes.ts';
import type { Target } from './modes/write-mode.ts';
import { quarantineOf } from './quarantine.ts';
import type { Stored } from './stored-files.ts';
import { rowFiles, sideFiles } from './stored-files.ts';

/** A subject's rows in some files. */
export interface Found {
  readonly rows: number;
  /** The files that hold any. */
  readonly files: readonly DataFile[];
  /** True of those rows, which it knows as `stored`. */
  readonly condition: string;
}

export type FoundInTable = Readonly<Record<'rows' | 'side' | 'held', Found>>;

/** It reads only the id's column. With the ids in the clear, it skips the files that cannot hold them. */
export async function findSubjects(
  stored: Stored,
  entity: EntityPlan,
  erased: ErasedIds,
  clearIds?: readonly string[],
): Promise<FoundInTable> {
  const { column } = erased;
  const condition = erased.matchesValue(`stored.${identifier(column.name)}`);
  const where = clearIds ? [await filterFor(stored, erased, clearIds)] : [];
  const options = { columns: [column.name], where };
  const found = {
    rows: await findIn(stored, rowFiles(stored), condition, options),
    side: await findIn(stored, sideFiles(stored), condition, options),
    held: await findHeld(stored, entity, erased),
  };
  return { ...found, side: await withInferred(stored, entity, erased, found) };
}

/**
 * What scd2 infers of a key has no other value, so it has no id unless the key does. It goes with
 * the subject, unless another's rows have that key too.
 */
async function withInferred(
  stored: Stored,
  entity: EntityPlan,
  erased: ErasedIds,
  { side, held }: FoundInTable,
): Promise<Found> {
  const { workspace, store, content } = stored;
  const { key = [] } = content.layout;
  const { name } = erased.column;
  const keyHasId = key.some((part) => part.toLowerCase() === name.toLowerCase());
  if (!writeTraits(content.layout).keepsVersions || keyHasId || side.rows + held.rows === 0)
    return side;

  const columns = [...key, name, '__kind'];
  const observed = await sideFiles(stored).scan({ columns });
  const keysWhere = (condition: string): string =>
    `select ${columnList(key)} from ${observed} as stored where ${condition}`;
  const theirs = [keysWhere(side.condition)];
  if (held.rows > 0) {
    const quarantine = await quarantineOf(workspace, store, content).scan();
    const rows = `(from ${quarantine} as stored where ${held.condition})`;
    const { relation } = retypeHeldRows(workspace, entity, rows, content.columns);
    const typed = `(from ${emptyRelation(content.columns)} union all by name from ${relation})`;
    theirs.push(`select ${columnList(key)} from ${typed}`);
  }
  const isInferred = "stored.__kind in ('held', 'missing')";
  const others = keysWhere(`not (${isInferred} or ${side.condition})`);
  const keys = await workspace.table('own_keys', `(${theirs.join(' union ')}) except ${others}`);
  const condition = `(${side.condition} or ${isInferred} and ${matchedIn(keys, key, 'stored')})`;
  return findIn(stored, sideFiles(stored), condition, { columns });
}

export function holdsAny({ rows, side, held }: FoundInTable): boolean {
  return rows.rows + side.rows + held.rows > 0;
}

/** Rewrites the files that hold the rows, and no others. */
export async function removeFound(target: Target, found: FoundInTable): Promise<Content> {
  if (!holdsAny(found)) return target.content;
  const { workspace, store, content } = target;
  const holders = new Set(Object.values(found).flatMap(({ files }) => files));
  const isHolder = (file: DataFile): boolean => holders.has(file);
  const quarantine = quarantineOf(workspace, store, content);
  const among = quarantine.where(isHolder);
  const { files } = await quarantine.edit({
    removeWhere: found.held.condition,
    among,
    add: `select * replace (${literal(ERASED_RECORD)} as _raw) from ${await among.scan()} as stored
      where _raw is not null and ${found.held.condition}`,
  });
  // scd2 derives its rows from its side files, so it is among those that it looks.
  const { condition } = writeTraits(content.layout).keepsVersions ? found.side : found.rows;
  const kept =
    found.rows.rows + found.side.rows > 0
      ? await retractRows({ ...target, write: storedWrite(target) }, condition, isHolder)
      : content;
  // Running totals and counts of breaches would still include the rows.
  return { ...kept, quarantine: files, refresh: undefined };
}

/** The way that the rows were written, which the definition may have left since. */
function storedWrite({ write, content: { layout, snapshotDates } }: Target): WritePlan {
  const { mode, partitionBy, key = [], orderBy = [] } = layout;
  if (mode === 'append' || mode === 'overwrite') return { mode, partitionBy };
  const declared = 'whenMissing' in write ? write.whenMissing : 'keep';
  return { mode, partitionBy, key, orderBy, whenMissing: snapshotDates ? 'close' : declared };
}

async function filterFor(
  { workspace }: Stored,
  { column, form }: ErasedIds,
  clearIds: readonly string[],
): Promise<Filter> {
  const spelled = clearIds.flatMap((id) => spellId(id, form) ?? []);
  const typed = `try_cast(id as ${toSqlType(column.type)})`;
  const ids = await workspace.table(
    'ids',
    `select ${typed} as ${identifier(column.name)}
    from unnest(${literalList(spelled)}::varchar[]) as asked(id) where ${typed} is not null`,
  );
  return { key: [column.name], in: ids };
}

async function findIn(
  { workspace }: Stored,
  set: FileSet,
  condition: string,
  options: Parameters<FileSet['scan']>[0],
): Promise<Found> {
  if (set.files.length === 0) return { rows: 0, files: [], condition };
  const hits = await workspace.db.rows<{ __path: string; rows: number }>(
    `select __path, count(*) as rows from ${await set.scan({ ...options, withPath: true })} as stored
    where ${condition} group by all`,
  );
  const paths = new Set(hits.map(({ __path }) => __path));
  return {
    rows: hits.reduce((sum, { rows }) => sum + rows, 0),
    files: set.files.filter(({ path }) => paths.has(path)),
    condition,
  };
}

/** A held id is the text that came, which only the entity's own reading can type, as with `1,042`. */
async function findHeld(stored: Stored, entity: EntityPlan, erased: ErasedIds): Promise<Found> {
  const { workspace, store, content } = stored;
  const quarantine = quarantineOf(workspace, store, content);
  const { name } = erased.column;
  const id = identifier(name);
  const columns = [name, '_raw', '__dot_in_doubt'];
  const tests = [erased.matchesText(`stored.${id}`), erased.matchesRecord('stored._raw')];
  if (erased.form === 'number' && quarantine.files.length > 0) {
    const held = await quarantine.scan({ columns });
    const { relation, columns: typed } = retypeHeldRows(workspace, entity, held, content.columns);
    if (findColumn(typed, name)) {
      const spellings = await workspace.table(
        'spellings',
        `select distinct __raw.${id} from ${relation} where ${erased.matchesValue(id)}`,
      );
      tests.push(`stored.${id} in (from ${spellings})`);
    }
  }
  return findIn(stored, quarantine, `(${tests.join(' or ')})`, { columns });
}
