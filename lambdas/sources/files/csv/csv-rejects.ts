// The lines that DuckDB could not split into the header's fields.

import type { UnreadableFileError } from '../../../../pipeline/errors.ts';
import { groupBy } from '../../../../pipeline/group-by.ts';
import type { TextRows } from '../../text/text-rows.ts';
import { unreadable } from '../landed-file.ts';
import type { CsvBody } from './csv-body.ts';
import { flawError, linesAt } from './csv-flaws.ts';

interface Reject {
  readonly path: string;
  readonly offset: number;
  readonly type: string;
  readonly text: string;
}

const ROW_PROBLEMS: Readonly<Record<string, string>> = {
  'MISSING COLUMNS': 'ragged row: too few fields',
  'TOO MANY COLUMNS': 'ragged row: too many fields',
  'UNQUOTED VALUE': 'text follows a closing quote',
};

// DuckDB keeps this many characters of a line that it rejects.
const LONGEST_REJECT_KEPT = 10_000;

/** `table` is where a finished scan stored its rejects. Gives an error for each file that one makes unreadable. */
export async function holdRejects(
  bodies: readonly CsvBody[],
  table: string,
  rows: TextRows,
): Promise<UnreadableFileError[]> {
  const rejected = await rows.workspace.db.rows<Reject>(`
    select distinct on (file_path, line) file_path as path, line_byte_position - 1 as "offset",
      error_type::varchar as type, csv_line as text
    from ${table} join ${table}_scans using (scan_id, file_id)
    order by file_path, line, error_type::varchar in ('MISSING COLUMNS', 'TOO MANY COLUMNS')`);
  const byPath = groupBy(rejected, ({ path }) => path);
  const errors: UnreadableFileError[] = [];
  for (const body of bodies) {
    const rejects = byPath.get(body.path);
    const error = rejects && (await holdLines(body, rejects, rows));
    if (error) errors.push(error);
  }
  return errors;
}

async function holdLines(
  body: CsvBody,
  rejects: readonly Reject[],
  { spool }: TextRows,
): Promise<UnreadableFileError | undefined> {
  // DuckDB counts blank lines above a row as part of it, and does not count quoted line breaks.
  const blanksAbove = (text: string): number => Math.max(0, text.search(/[^\n]/));
  const lines = await linesAt(
    body,
    rejects.map(({ offset, text }) => offset + blanksAbove(text)),
  );
  const held = rejects
    .map(({ type, text }, index) => {
      const [line, raw] = [lines[index] as number, text.slice(blanksAbove(text))];
      return { type, ...(body.pack?.original(line, raw) ?? { key: body.key, line, raw }) };
    })
    .filter(({ raw }) => !/^[\s,;|]*$/.test(raw));

  for (const { type, key, raw, line } of held) {
    // A stray quote that a later one closes has swallowed the rows between them.
    const swallowedRows = raw.includes('\n') || raw.length >= LONGEST_REJECT_KEPT;
    if (type === 'UNQUOTED VALUE' && swallowedRows) return flawError(key, 'unclosed quote', line);
    if (type.startsWith('LINE SIZE')) return flawError(key, 'long line', line);
    if (!ROW_PROBLEMS[type])
      return unreadable({ key }, `line ${line} is malformed (${type})`, 'Fix it.');
  }
  for (const { type, key, raw, line } of held) {
    const hint = raw.includes('\\"') ? String.raw`; for \" set escape` : '';
    spool.reject(ROW_PROBLEMS[type] + hint, raw, { file: key, line });
  }
  return undefined;
}
