// DuckDB's sniffer drops rows and guesses types, so it is off: we find the header, and it splits.
import type { UnreadableFileError } from '../../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import { identifier, literal, literalList } from '../../../pipeline/sql.ts';
import { MAX_LINE_BYTES, type RecordSpool } from '../text/record-spool.ts';
import { isNumeric } from '../text/respell.ts';
import type { TextRows } from '../text/text-rows.ts';
import { type CsvBody, flawError, linesAt } from './csv-body.ts';
import { unreadable } from './landed-file.ts';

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

/** Reads files that share a header in one scan. Returns the errors of those that are unreadable. */
export async function readCsv(
  bodies: readonly CsvBody[],
  rows: TextRows,
  spool: RecordSpool,
): Promise<UnreadableFileError[]> {
  const { workspace } = rows;
  const [{ header, file }] = bodies as [CsvBody];
  const fields = await nameBlankFields(bodies, rows);
  const found = new Set(fields.flatMap((field) => rows.columnsFor(field)));
  await rows.settle(file.key, {
    extra: fields.filter((field) => field && rows.columnsFor(field).length === 0),
    missing: rows.reading.columns.filter((column) => !found.has(column)).map(({ name }) => name),
  });

  const mapped = fields.flatMap((field, index) =>
    rows.columnsFor(field).map((column) => ({
      ...column,
      cell: header.padded ? `nullif(trim(c${index}), '')` : `c${index}`,
    })),
  );
  const cells = fields.map((_, index) => `c${index}`);
  const repeatsHeader = header.fields.map(
    (field, index) => `coalesce(trim(c${index}), '') = ${literal(field)}`,
  );
  const keys = bodies.map((body) => body.file.key);
  const rejects = workspace.newName('rejects');
  await rows.insert(`
    select ${literalList(keys)}[file_index::bigint + 1] as ${SOURCE_FILE},
      ${mapped.map(({ name, cell }) => `${cell} as ${identifier(name)}`)},
      ${header.separator === ';'} as __dot_in_doubt,
      if(${repeatsHeader.join(' and ')}, 'repeats the header', null) as __problem
    from ${scanSql(bodies, rejects)}
    where ${cells.map((cell) => `coalesce(trim(${cell}) <> '', false)`).join(' or ')}`);

  const decimalCommas = mapped
    .filter(({ type }) => isNumeric(type))
    .map(
      ({ name }) =>
        String.raw`(contains(${identifier(name)}, ',') and regexp_matches(${identifier(name)}, ',\d\d?$'))`,
    );
  if (header.separator !== ';' && decimalCommas.length > 0 && !rows.reading.decimalSeparator) {
    await workspace.db.run(`update ${rows.table} set __dot_in_doubt = true where ${SOURCE_FILE} in (
      select ${SOURCE_FILE} from ${rows.table}
      where ${SOURCE_FILE} in ${literalList(keys)} and (${decimalCommas.join(' or ')}))`);
  }

  const rejected = await workspace.db.rows<Reject>(`
    select distinct on (file_path, line) file_path as path, line_byte_position - 1 as "offset",
      error_type::varchar as type, csv_line as text
    from ${rejects} join ${rejects}_scans using (scan_id, file_id)
    order by file_path, line, error_type::varchar in ('MISSING COLUMNS', 'TOO MANY COLUMNS')`);
  const errors: UnreadableFileError[] = [];
  for (const body of bodies) {
    const error = await holdRejects(
      body,
      rejected.filter(({ path }) => path === body.path),
      spool,
    );
    if (error) errors.push(error);
  }
  return errors;
}

function scanSql(bodies: readonly CsvBody[], rejects: string): string {
  const [{ header }] = bodies as [CsvBody];
  // Parallel readers guess where a row begins, and can take a line inside a quoted value for one.
  const parallel = !bodies.some((body) => body.hasQuotedLineBreak);
  return `read_csv(${literalList(bodies.map(({ path }) => path))},
    auto_detect = false, header = false, hive_partitioning = false, compression = 'none', parallel = ${parallel},
    delim = ${literal(header.separator)}, quote = '"', escape = '"', new_line = '\\n',
    max_line_size = ${MAX_LINE_BYTES}, buffer_size = ${4 * MAX_LINE_BYTES},
    columns = { ${header.fields.map((_, index) => `c${index}: 'varchar'`)} },
    store_rejects = true, rejects_table = '${rejects}', rejects_scan = '${rejects}_scans')`;
}

/** A column with no heading is nothing while it is empty, and `column_N` once it holds a value. */
async function nameBlankFields(
  bodies: readonly CsvBody[],
  { workspace }: TextRows,
): Promise<readonly string[]> {
  const { fields } = (bodies[0] as CsvBody).header;
  if (!fields.includes('')) return fields;
  const { filled } = await workspace.db.row<{ filled: number[] }>(
    `select [${fields.map((_, index) => `count(nullif(trim(c${index}), ''))`)}] as filled
    from ${scanSql(bodies, workspace.newName('rejects'))}`,
  );
  return fields.map((field, index) => field || (filled[index] ? `column_${index + 1}` : ''));
}

/** Quarantines the lines that could not be split, unless one of them spoils the whole file. */
async function holdRejects(
  body: CsvBody,
  rejects: readonly Reject[],
  spool: RecordSpool,
): Promise<UnreadableFileError | undefined> {
  const real = rejects.filter(({ text }) => !/^[\s,;|]*$/.test(text));
  if (real.length === 0) return undefined;
  // DuckDB counts blank lines above a row as part of it, and a quoted line break as no line.
  const blanksAbove = (text: string): number => text.search(/[^\n]/);
  const lines = await linesAt(
    body,
    real.map(({ offset, text }) => offset + blanksAbove(text)),
  );

  const held = real.map(({ type, text }, index) => ({
    type,
    raw: text.slice(blanksAbove(text)),
    line: lines[index],
  }));
  for (const { type, raw, line } of held) {
    // A stray quote that a later one closes has swallowed the rows between them.
    const swallowedRows = raw.includes('\n') || raw.length >= LONGEST_REJECT_KEPT;
    if (type === 'UNQUOTED VALUE' && swallowedRows)
      return flawError(body.file, 'unclosed quote', line);
    if (type.startsWith('LINE SIZE')) return flawError(body.file, 'long line', line);
    if (!ROW_PROBLEMS[type])
      return unreadable(body.file, `line ${line} is malformed (${type})`, 'Mend it.');
  }
  const { key } = body.file;
  for (const { type, raw, line } of held) {
    await spool.reject(ROW_PROBLEMS[type] as string, raw, { origin: key, file: key, line });
  }
  return undefined;
}
