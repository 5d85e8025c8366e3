import { ROW, SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { identifier, literal } from '../../../pipeline/sql.ts';
import type { Drift, TextRows } from './text-rows.ts';

/** Files that have the same fields, and are read by one query. */
export interface ScannedFiles {
  readonly keys: readonly string[];
  /** SQL for the position of a row's file among the keys, counted from 1. */
  readonly fileNumber: string;
  /** SQL for a row's position in its file. */
  readonly rowNumber: string;
}

/**
 * Select-list items for what a row takes from its file's key and its place there: `_source_file`,
 * `_row`, and those of the `lacking` columns that folders give. Call `settleFields` first.
 */
export function fromKeys(
  rows: TextRows,
  { keys, fileNumber, rowNumber }: ScannedFiles,
  lacking: readonly DeclaredColumn[],
): string[] {
  const folders = lacking.length > 0 ? keys.map((key) => rows.inFolders(key)) : [];
  const perFile = (values: readonly (string | null | undefined)[], name: string): string => {
    const value =
      values.length === 1 ? literal(values[0]) : `[${values.map(literal)}][${fileNumber}]`;
    return `${value}::varchar as ${identifier(name)}`;
  };
  return [
    perFile(keys, SOURCE_FILE),
    ...lacking.map(({ name }) =>
      perFile(
        folders.map((values) => values.get(name)),
        name,
      ),
    ),
    ...(rows.rowIndex >= 0 ? [`(${rowNumber})::varchar as ${ROW}`] : []),
  ];
}

/** Applies the drift policy to each file in turn. A `lacking` column is missing unless the file's folders give it. */
export function settleFields(
  rows: TextRows,
  keys: readonly string[],
  drift: Omit<Drift, 'missing'>,
  lacking: readonly DeclaredColumn[],
): void {
  // The files have the same fields, so only their folders can tell a later one from the first.
  for (const [index, key] of (lacking.length > 0 ? keys : keys.slice(0, 1)).entries()) {
    const inFolders = rows.inFolders(key);
    const missing = lacking.filter(({ name }) => !inFolders.has(name)).map(({ name }) => name);
    rows.settle(key, index === 0 ? { ...drift, missing } : { extra: [], missing });
  }
}
