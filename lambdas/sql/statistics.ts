import { SEQ } from '../../pipeline/names.ts';
import { identifier } from '../../pipeline/sql.ts';
import type { Column } from '../lake/delta-actions.ts';

type Entries<Value> = readonly { readonly key: string; readonly value: Value }[];

/** A row of DuckDB's `COPY … (RETURN_STATS)`. */
export interface WrittenFile {
  readonly filename: string;
  readonly count: number;
  readonly file_size_bytes: number;
  readonly column_statistics: Entries<Entries<string>>;
  readonly partition_keys: Entries<string> | null;
}

// Delta's own default. Statistics for every column of a wide table would bloat the log.
const INDEXED_COLUMNS = 32;
const LONGEST_STRING_BOUND = 40;

/** Delta's statistics for a file. They are put together as text so that numbers stay exact. */
export function toDeltaStats(
  file: Pick<WrittenFile, 'count' | 'column_statistics'>,
  columns: readonly Column[],
): string {
  const measured = new Map(file.column_statistics.map(({ key, value }) => [key, value]));
  const sections = {
    minValues: [] as string[],
    maxValues: [] as string[],
    nullCount: [] as string[],
  };

  for (const [index, { name, type }] of columns.entries()) {
    const entries = measured.get(identifier(name));
    if (!entries || typeof type !== 'string' || (index >= INDEXED_COLUMNS && name !== SEQ))
      continue;
    const stats = Object.fromEntries(entries.map(({ key, value }) => [key, value]));
    const field = JSON.stringify(name);
    if (stats.null_count !== undefined) sections.nullCount.push(`${field}:${stats.null_count}`);

    const [min, max] = [toBound(stats.min, type, 'down'), toBound(stats.max, type, 'up')];
    if (stats.has_nan !== 'true' && min !== undefined && max !== undefined) {
      sections.minValues.push(`${field}:${min}`);
      sections.maxValues.push(`${field}:${max}`);
    }
  }
  const body = Object.entries(sections).map(([name, fields]) => `"${name}":{${fields.join(',')}}`);
  return `{"numRecords":${file.count},${body.join(',')}}`;
}

/** A bound as JSON text, or undefined where Delta has no safe way to write it. */
function toBound(
  text: string | undefined,
  type: string,
  rounding: 'down' | 'up',
): string | undefined {
  if (text === undefined || type === 'binary') return undefined;
  if (type === 'boolean') return String(text === '1' || text === 'true');
  if (type === 'string') {
    // A long value is cut, not left out: delta-rs takes a missing bound to rule the file out.
    const start = [...text].slice(0, LONGEST_STRING_BOUND).join('');
    return JSON.stringify(start !== text && rounding === 'up' ? `${start}\u{10ffff}` : start);
  }
  if (type === 'date') return /^\d{4}-\d\d-\d\d$/.test(text) ? JSON.stringify(text) : undefined;
  if (type === 'timestamp') {
    const [, day, time, fraction = ''] =
      /^(\d{4}-\d\d-\d\d) ([\d:]{8})\.?(\d*)\+00$/.exec(text) ?? [];
    const milliseconds = Number(fraction.padEnd(6, '0')) / 1000;
    const rounded = rounding === 'up' ? Math.ceil(milliseconds) : Math.floor(milliseconds);
    const iso = new Date(Date.parse(`${day}T${time}Z`) + rounded).toJSON();
    return /^\d{4}-/.test(iso) ? JSON.stringify(iso) : undefined;
  }
  const number = text.replace(/^(-?)\./, '$10.');
  return /^-?\d+(\.\d+)?(e[+-]?\d+)?$/.test(number) ? number : undefined;
}
