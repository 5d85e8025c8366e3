import { RUN_ID, SEQ, SOURCE_FILE } from '../../pipeline/names.ts';
import { columnList, literal, matchedIn } from '../../pipeline/sql.ts';
import type { Column } from '../lake/delta-actions.ts';
import { type Content, PRIVATE_FOLDER } from '../lake/table-state.ts';
import { FileSet } from '../sql/file-set.ts';
import { dataColumns } from '../sql/table-schema.ts';
import { emptyRelation } from '../sql/types.ts';
import type { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';
import type { CheckedBatch } from './rules.ts';

const ABOUT_THE_ROW: readonly Column[] = [
  { name: '_reasons', type: { type: 'array', elementType: 'string', containsNull: true } },
  { name: '_origin', type: 'string' },
  { name: SOURCE_FILE, type: 'string' },
  { name: '_line', type: 'long' },
  { name: '_raw', type: 'string' },
  { name: RUN_ID, type: 'string' },
  { name: SEQ, type: 'long' },
  // Kept for replay, and hidden from queries.
  { name: '__unread', type: 'boolean' },
  { name: '__dot_in_doubt', type: 'boolean' },
  { name: '__came_at', type: 'double' },
];

/** Whether a column of the quarantine is steplake's own, and none of the row's values. */
export function isAboutTheRow(column: string): boolean {
  return ABOUT_THE_ROW.some(({ name }) => name === column);
}

/** The rows that an entity holds back: each value as the text it came as, and why. */
export function quarantineOf(workspace: Workspace, store: ObjectStore, content: Content): FileSet {
  const values = dataColumns(content.columns, content.layout).map(({ name }) => ({
    name,
    type: 'string',
  }));
  const columns = [...values, ...ABOUT_THE_ROW];
  const folder = `${PRIVATE_FOLDER}quarantine/`;
  return new FileSet(workspace, { store, folder, columns, partitionBy: [] }, content.quarantine);
}

export interface Stamp {
  readonly runId: string;
  readonly seq: number;
  /** Where rows came from that have no file, such as an extractor's cursor. */
  readonly origin: string;
  /** Leaves out the text of a line that could not be split, as no column says what is in it. */
  readonly withholdsRaw?: boolean;
}

export async function holdFailedRows(
  quarantine: FileSet,
  checked: CheckedBatch,
  { runId, seq, origin, withholdsRaw }: Stamp,
): Promise<FileSet> {
  if (checked.rowsFailed === 0) return quarantine;
  const failed = `select unnest(__raw), __reasons as _reasons, __unread, __came_at
    from ${checked.table} where __reasons is not null`;
  // A row that replay holds again keeps the run, commit and origin that it first came with.
  return quarantine.append(`
    select * replace (
      ${withholdsRaw ? 'null::varchar as _raw,' : ''}
      coalesce(_origin, ${SOURCE_FILE}, ${literal(origin)}) as _origin,
      coalesce(${RUN_ID}, ${literal(runId)}) as ${RUN_ID},
      coalesce(${SEQ}, ${seq}) as ${SEQ})
    from (from ${emptyRelation(quarantine.layout.columns)} union all by name ${failed})`);
}

/**
 * Takes out the held rows that have come again and failed again, and counts those arrivals. The new
 * copy is the one to keep, since a replay must know that it came after the key's other rows.
 */
export async function withoutRepeats(
  workspace: Workspace,
  quarantine: FileSet,
  checked: CheckedBatch,
): Promise<{ quarantine: FileSet; repeats: number }> {
  if (checked.rowsFailed === 0 || quarantine.files.length === 0) return { quarantine, repeats: 0 };
  const { columns } = quarantine.layout;
  const values = columns
    .filter((column) => column.name === '_raw' || !ABOUT_THE_ROW.includes(column))
    .map(({ name }) => name);
  const failed = `(from ${emptyRelation(columns)} union all by name
    select unnest(__raw) from ${checked.table} where __reasons is not null)`;
  const held = await quarantine.scan({ columns: values });
  const repeated = await workspace.table(
    'repeated',
    `select ${columnList(values)} from ${failed} as failed where ${matchedIn(held, values, 'failed')}`,
  );
  const repeats = await workspace.db.count(repeated);
  if (repeats === 0) return { quarantine, repeats };
  const removeWhere = matchedIn(repeated, values, 'stored');
  return { quarantine: await quarantine.edit({ removeWhere }), repeats };
}
