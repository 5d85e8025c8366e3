// The table of an aggregate's running totals: how it is computed, added to, stored and read.

import type { BoundColumn } from '../../../compiler/refresh/binder.ts';
import { GROUP_SIZE, type Measure, type Totals } from '../../../compiler/refresh/totals.ts';
import { columnList } from '../../../pipeline/sql.ts';
import type { DataFile } from '../../lake/delta-actions.ts';
import { PRIVATE_FOLDER } from '../../lake/table-state.ts';
import { FileSet } from '../../sql/file-set.ts';
import { toColumn } from '../../sql/types.ts';
import type { Workspace } from '../../sql/workspace.ts';
import type { ObjectStore } from '../../store/object-store.ts';

const SIZE: Measure = {
  name: GROUP_SIZE,
  type: 'BIGINT',
  operation: 'count',
  argument: '*',
  isReversible: true,
};

function columnsOf({ keys, measures }: Totals): BoundColumn[] {
  return [...keys, SIZE, ...measures];
}

function grouped({ keys }: Totals, items: readonly string[], relation: string): string {
  const names = keys.map(({ name }) => name);
  return `select ${[...names, ...items]} from ${relation} group by (${names})`;
}

/** A query for the totals of a relation of keys and arguments. */
export function totalledSql(totals: Totals, rows: string): string {
  const items = [SIZE, ...totals.measures].map(
    ({ name, type, operation, argument }) => `${operation}(${argument})::${type} as ${name}`,
  );
  return grouped(totals, items, rows);
}

/**
 * A query that adds totals to the stored ones, and takes others away. `__is_stale` marks a group that
 * lost its least or greatest value, or a term of a sum of floats, and so must be read again.
 */
export function combinedSql(
  totals: Totals,
  { stored, gained, lost }: { stored: string; gained: string; lost?: string },
): string {
  const names = columnList(columnsOf(totals));
  const parts = [
    `select ${names}, true as __adds from ${stored}`,
    `select ${names}, true from (${gained})`,
    ...(lost ? [`select ${names}, false from (${lost})`] : []),
  ];
  const measures = [SIZE, ...totals.measures];
  const items = measures.map(
    (measure) => `${combined(measure)}::${measure.type} as ${measure.name}`,
  );
  const losses = measures.filter(({ isReversible }) => !isReversible).map(isLost);
  const isStale = `coalesce(${losses.join(' or ') || 'false'}, false) as __is_stale`;
  const sql = grouped(totals, [...items, isStale], `(${parts.join(' union all ')}) as parts`);
  // With no keys there is one group, which stays when it is empty.
  return totals.keys.length > 0 ? `${sql} having ${combined(SIZE)} > 0` : sql;
}

function combined({ name, operation, isReversible }: Measure): string {
  return isReversible
    ? `sum(if(__adds, parts.${name}, -parts.${name}))`
    : `(${operation}(parts.${name}) filter (__adds))`;
}

function isLost(measure: Measure): string {
  const lost = `any_value(parts.${measure.name}) filter (not __adds)`;
  if (measure.operation === 'sum') return `${lost} is not null`;
  return `${lost} ${measure.operation === 'min' ? '<=' : '>='} ${combined(measure)}`;
}

export async function readTotals(
  workspace: Workspace,
  store: ObjectStore,
  totals: Totals,
  files: readonly DataFile[],
): Promise<string> {
  const stored = await (await totalsFiles(workspace, store, totals, files)).scan();
  const typed = columnsOf(totals).map(({ name, type }) => `${name}::${type} as ${name}`);
  return `(select ${typed} from ${stored})`;
}

export async function writeTotals(
  workspace: Workspace,
  store: ObjectStore,
  totals: Totals,
  table: string,
): Promise<readonly DataFile[]> {
  const none = await totalsFiles(workspace, store, totals, []);
  // Sorted keys take far less room.
  const order = totals.keys.length > 0 ? `order by ${columnList(totals.keys)}` : '';
  return (await none.append(`from ${table} ${order}`)).files;
}

async function totalsFiles(
  workspace: Workspace,
  store: ObjectStore,
  totals: Totals,
  files: readonly DataFile[],
): Promise<FileSet> {
  const nulls = columnsOf(totals).map(({ name, type }) => `null::${type} as ${name}`);
  const bound = await workspace.db.columnsOf(`select ${nulls}`);
  const columns = bound.map(({ name, type }) => toColumn(name, type));
  const layout = { store, folder: `${PRIVATE_FOLDER}totals/`, columns, partitionBy: [] };
  return new FileSet(workspace, layout, files);
}
