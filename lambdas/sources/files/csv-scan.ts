// DuckDB's sniffer drops rows and guesses types, so it is off. We find the header, and DuckDB only splits the rows.
import { rmSync } from 'node:fs';
import type { UnreadableFileError } from '../../../pipeline/errors.ts';
import { groupBy } from '../../../pipeline/group-by.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import { identifier, literal, literalList } from '../../../pipeline/sql.ts';
import { MAX_LINE_BYTES, type RecordMapper } from '../text/record-mapper.ts';
import { isNumeric } from '../text/respell.ts';
import type { TextRows } from '../text/text-rows.ts';
import { type CsvBody, flawError, linesAt } from './csv-body.ts';
import type { PendingScan } from './file-reader.ts';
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

/** One scan of files that share a header. Its query must run exactly once. */
export interface CsvScan extends PendingScan {
  /** Whether the rows cannot be streamed, because they must be searched for decimal commas first. */
  readonly needsTable: boolean;
  /** Runs the query into `TextRows`. */
  insert(): Promise<void>;
}

export async function scanCsv(
  bodies: readonly CsvBody[],
  rows: TextRows,
  mapper: RecordMapper,
): Promise<CsvScan> {
  const { workspace } = rows;
  const [{ header, file, pack }] = bodies as [CsvBody];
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
  const named = header.fields.findIndex(Boolean);
  const keys = (pack?.members ?? bodies).map((one) => one.file.key);
  const rejects = workspace.newName('rejects');
  // Blank rows are dropped. Trimming every cell is slow, so the filter looks at one cell first.
  const query = `
    select ${pack ? 'packed_key' : `${literalList(keys)}[file_index::bigint + 1]`} as ${SOURCE_FILE},
      ${mapped.map(({ name, cell }) => `${cell} as ${identifier(name)}`)},
      ${header.separator === ';'} as __dot_in_doubt,
      if(contains(c${named}, ${literal(header.fields[named])}), if(${repeatsHeader.join(' and ')}, 'repeats the header', null), null) as __problem
    from ${scanSql(bodies, rejects)}
    where if(c${named} between '!' and '~', true, ${cells.map((cell) => `coalesce(trim(${cell}) <> '', false)`).join(' or ')})`;

  const decimalCommas = mapped
    .filter(({ type }) => isNumeric(type))
    .map(
      ({ name }) =>
        String.raw`(contains(${identifier(name)}, ',') and regexp_matches(${identifier(name)}, ',\d\d?$'))`,
    );
  const needsTable =
    header.separator !== ';' &&
    decimalCommas.length > 0 &&
    !rows.reading.decimalSeparator &&
    bodies.some((body) => body.mayHaveDecimalCommas);

  return {
    query,
    needsTable,
    async insert() {
      await rows.insert(query);
      if (!needsTable) return;
      await workspace.db.run(`update ${rows.table} set __dot_in_doubt = true where ${SOURCE_FILE} in (
        select ${SOURCE_FILE} from ${rows.table}
        where ${SOURCE_FILE} in ${literalList(keys)} and (${decimalCommas.join(' or ')}))`);
    },
    async holdRejects() {
      const rejected = await workspace.db.rows<Reject>(`
        select distinct on (file_path, line) file_path as path, line_byte_position - 1 as "offset",
          error_type::varchar as type, csv_line as text
        from ${rejects} join ${rejects}_scans using (scan_id, file_id)
        order by file_path, line, error_type::varchar in ('MISSING COLUMNS', 'TOO MANY COLUMNS')`);
      const byPath = groupBy(rejected, ({ path }) => path);
      const errors: UnreadableFileError[] = [];
      for (const body of bodies) {
        const error = await holdRejects(body, byPath.get(body.path) ?? [], mapper);
        if (error) errors.push(error);
        rmSync(body.path);
      }
      return errors;
    },
  };
}

function scanSql(bodies: readonly CsvBody[], rejects: string): string {
  const [{ header, pack }] = bodies as [CsvBody];
  // Parallel readers guess where a row begins, and can take a line inside a quoted value for one.
  const parallel = !bodies.some((body) => body.hasQuotedLineBreak);
  // DuckDB allocates a whole buffer for each file, so small files get small buffers.
  const longest = Math.min(
    MAX_LINE_BYTES,
    bodies.reduce((most, { bytes }) => Math.max(most, bytes + 2), 4096),
  );
  return `read_csv(${literalList(bodies.map(({ path }) => path))},
    auto_detect = false, header = false, hive_partitioning = false, compression = 'none', parallel = ${parallel},
    delim = ${literal(header.separator)}, quote = '"', escape = '"', new_line = '\\n',
    max_line_size = ${longest}, buffer_size = ${4 * longest},
    columns = { ${pack ? "packed_key: 'varchar'," : ''} ${header.fields.map((_, index) => `c${index}: 'varchar'`)} },
    store_rejects = true, rejects_table = '${rejects}', rejects_scan = '${rejects}_scans')`;
}

/** A column with no heading is ignored if it is empty. Otherwise it is named `column_N`. */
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

/** Quarantines the lines that could not be split, unless one of them makes the whole file unreadable. */
async function holdRejects(
  body: CsvBody,
  rejects: readonly Reject[],
  mapper: RecordMapper,
): Promise<UnreadableFileError | undefined> {
  if (rejects.length === 0) return undefined;

  // DuckDB counts blank lines above a row as part of it, and does not count quoted line breaks.
  const blanksAbove = (text: string): number => Math.max(0, text.search(/[^\n]/));
  const lines = await linesAt(
    body,
    rejects.map(({ offset, text }) => offset + blanksAbove(text)),
  );
  const held = rejects
    .map(({ type, text }, index) => {
      const [line, raw] = [lines[index] as number, text.slice(blanksAbove(text))];
      return { type, ...(body.pack?.original(line, raw) ?? { file: body.file, line, raw }) };
    })
    .filter(({ raw }) => !/^[\s,;|]*$/.test(raw));

  for (const { type, file, raw, line } of held) {
    // A stray quote that a later one closes has swallowed the rows between them.
    const swallowedRows = raw.includes('\n') || raw.length >= LONGEST_REJECT_KEPT;
    if (type === 'UNQUOTED VALUE' && swallowedRows) return flawError(file, 'unclosed quote', line);
    if (type.startsWith('LINE SIZE')) return flawError(file, 'long line', line);
    if (!ROW_PROBLEMS[type])
      return unreadable(file, `line ${line} is malformed (${type})`, 'Mend it.');
  }
  for (const { type, file, raw, line } of held)
    mapper.reject(ROW_PROBLEMS[type] as string, raw, {
      origin: file.key,
      file: file.key,
      line,
    });
  return undefined;
}
