// The one place that decides, from statistics and partition values, which files a scan can skip.
// Whatever is unknown keeps the file.

import { parse } from 'lossless-json';
import { identifier, literal } from '../../pipeline/sql.ts';
import type { Column, DataFile } from '../lake/delta-actions.ts';
import type { Database } from './database.ts';
import { findColumn, toSqlType } from './types.ts';

/** Rows whose whole number, or time in milliseconds, lies between two ends, which are included. */
export interface RangeFilter {
  readonly column: string;
  readonly min?: number;
  readonly max?: number;
}

/** Rows whose key is among those of a relation. */
export interface KeyFilter {
  readonly key: readonly string[];
  readonly in: string;
}

export type Filter = RangeFilter | KeyFilter;

/** A column's least and greatest value in one file, as exact text. */
interface Bounds {
  readonly min?: string;
  readonly max?: string;
}

const WHOLE_NUMBER_TYPES: readonly unknown[] = ['byte', 'short', 'integer', 'long'];
const TIME_TYPES: readonly unknown[] = ['date', 'timestamp'];
// Other tools write the bounds of decimals and floats inexactly, so those rule nothing out.
const PRUNABLE_TYPES: readonly unknown[] = [...WHOLE_NUMBER_TYPES, ...TIME_TYPES, 'string'];
// Other tools cut a timestamp's bounds down to the millisecond.
const TIMESTAMP_SLACK_MS = 1;

/** The files that may hold a row which passes every filter. */
export async function prune(
  db: Pick<Database, 'rows'>,
  columns: readonly Column[],
  files: readonly DataFile[],
  filters: readonly Filter[],
): Promise<readonly DataFile[]> {
  let kept = files;
  for (const filter of filters) {
    kept =
      'key' in filter
        ? await withKeys(db, columns, kept, filter)
        : kept.filter((file) => overlaps(rangeOf(file, columns, filter.column), filter));
  }
  return kept;
}

/** What a whole-number or time column may hold in a file, in the terms of `RangeFilter`. */
export function rangeOf(
  file: DataFile,
  columns: readonly Column[],
  name: string,
): { min: number; max: number } {
  const column = findColumn(columns, name);
  const isTime = TIME_TYPES.includes(column?.type);
  const isOrdered = column && (isTime || WHOLE_NUMBER_TYPES.includes(column.type));
  const bounds = isOrdered ? boundsOf(file, column) : {};
  const toNumber = (text: string | undefined, unknown: number): number => {
    const value = isTime ? Date.parse(text ?? '') : Number(text);
    return Number.isNaN(value) ? unknown : value;
  };
  const slack = column?.type === 'timestamp' ? TIMESTAMP_SLACK_MS : 0;
  return { min: toNumber(bounds.min, -Infinity), max: toNumber(bounds.max, Infinity) + slack };
}

function overlaps(
  range: { min: number; max: number },
  { min = -Infinity, max = Infinity }: RangeFilter,
): boolean {
  return range.max >= min && range.min <= max;
}

/** The keys can be millions, so DuckDB compares them with the bounds. */
async function withKeys(
  db: Pick<Database, 'rows'>,
  columns: readonly Column[],
  files: readonly DataFile[],
  filter: KeyFilter,
): Promise<readonly DataFile[]> {
  const prunable = filter.key
    .flatMap((name) => findColumn(columns, name) ?? [])
    .filter(({ type }) => PRUNABLE_TYPES.includes(type));
  if (prunable.length === 0 || files.length === 0) return files;

  const entries = files.map((file, index) => {
    const bounds = prunable.map((column) => boundsOf(file, column));
    return `(${index}, ${bounds.flatMap(({ min, max }) => [literal(min), literal(max)])})`;
  });
  const names = prunable.flatMap((_, index) => [`min_${index}`, `max_${index}`]);
  const typed = prunable.flatMap(({ type }, index) => {
    const slack = type === 'timestamp' ? `+ interval ${TIMESTAMP_SLACK_MS} millisecond` : '';
    return [
      `try_cast(min_${index} as ${toSqlType(type)}) as min_${index}`,
      `try_cast(max_${index} as ${toSqlType(type)}) ${slack} as max_${index}`,
    ];
  });
  const within = prunable.map(({ name }, index) => {
    const value = `wanted.${identifier(name)}`;
    return `(${value} >= bounds.min_${index}) is not false and (${value} <= bounds.max_${index}) is not false`;
  });
  const hits = await db.rows<{ file: number }>(`
    select file from (select file, ${typed} from (values ${entries}) as texts(file, ${names})) as bounds
    where exists (from ${filter.in} as wanted where ${within.join(' and ')})`);
  const kept = new Set(hits.map(({ file }) => file));
  return files.filter((_, index) => kept.has(index));
}

function boundsOf({ partitionValues, stats = '{}' }: DataFile, { name }: Column): Bounds {
  const partition = Object.hasOwn(partitionValues, name) && partitionValues[name];
  if (partition) return { min: partition, max: partition };

  // The exact parser is several times slower, and only a number this long can need it.
  const parsed = (/\d{16}/.test(stats) ? parse(stats) : JSON.parse(stats)) as Partial<
    Record<'minValues' | 'maxValues', Record<string, unknown> | null>
  >;
  const textIn = (values: Record<string, unknown> | null | undefined): string | undefined =>
    values && Object.hasOwn(values, name) ? values[name]?.toString() : undefined;
  return { min: textIn(parsed.minValues), max: textIn(parsed.maxValues) };
}
