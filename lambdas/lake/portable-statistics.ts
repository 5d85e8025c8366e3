// Puts a file's statistics in a form from which no engine draws a wrong conclusion.
import { LosslessNumber, parse, stringify } from 'lossless-json';
import type { Column } from './delta-actions.ts';

export type Section = Readonly<Record<string, unknown>>;

export interface Bounds {
  readonly minValues?: Section;
  readonly maxValues?: Section;
}

/** Delta's statistics. Their numbers may be longer than a double holds. */
export interface Statistics extends Bounds {
  readonly numRecords?: unknown;
  readonly nullCount?: Section;
  /** Other engines ignore this. */
  readonly steplake?: Bounds & {
    /** The columns that hold an infinite date or timestamp. */
    readonly infinite?: readonly string[];
  };
}

export type Rounding = 'down' | 'up';

// A double gives back any decimal of this many digits.
const DOUBLE_DIGITS = 15;

/**
 * deltalake skips a file on any filter of a column that lacks bounds, unless all columns lack them.
 * So where one has none, as for a NaN, the other columns' bounds go where only steplake looks.
 */
export function portable(statistics: Statistics, columns: readonly Column[]): Statistics {
  const { minValues, maxValues, ...rest } = statistics;
  if (!minValues || !maxValues) return statistics;
  const bounds = {
    minValues: withShortDecimals(minValues, columns, 'down'),
    maxValues: withShortDecimals(maxValues, columns, 'up'),
  };
  const lacksBounds = ({ name }: Column): boolean =>
    [bounds.minValues, bounds.maxValues].some((section) => entryOf(section, name) === undefined);
  const holdsValues = ({ name }: Column): boolean => {
    const nulls = entryOf(statistics.nullCount, name);
    return nulls !== undefined && String(nulls) !== String(statistics.numRecords);
  };
  return columns.filter(takesBounds).filter(holdsValues).some(lacksBounds)
    ? { ...rest, steplake: { ...rest.steplake, ...bounds } }
    : { ...statistics, ...bounds };
}

/** The portable form of stored statistics. Undefined if they have it, or cannot be read. */
export function mendedStats(
  stats: string | undefined,
  columns: readonly Column[],
): string | undefined {
  let stored: Statistics;
  try {
    stored = (parse(stats ?? '{}') ?? {}) as Statistics;
  } catch {
    return undefined;
  }
  const mended = stringify(portable(stored, columns));
  return mended === stringify(stored) ? undefined : mended;
}

export function takesBounds({ type }: Column): boolean {
  return typeof type === 'string' && type !== 'binary';
}

function entryOf(section: Section | undefined, name: string): unknown {
  return section && Object.hasOwn(section, name) ? (section[name] ?? undefined) : undefined;
}

function withShortDecimals(
  section: Section,
  columns: readonly Column[],
  rounding: Rounding,
): Section {
  const decimals = columns.flatMap(({ name, type }) => {
    const [, precision, scale] = /^decimal\((\d+), ?(\d+)\)$/.exec(String(type)) ?? [];
    const bound = precision === undefined ? undefined : entryOf(section, name);
    if (bound === undefined) return [];
    const text = shortDecimal(String(bound), Number(precision) - Number(scale), rounding);
    if (text === String(bound)) return [];
    return [[name, text === undefined ? undefined : new LosslessNumber(text)]];
  });
  return { ...section, ...Object.fromEntries(decimals) };
}

/**
 * Trino reads a decimal's bounds as doubles, so a long one is rounded outward until it is one.
 * Undefined if that takes it beyond the column's type.
 */
function shortDecimal(text: string, wholeDigits: number, rounding: Rounding): string | undefined {
  const [, sign, whole, fraction = ''] = /^(-?)(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  if (whole === undefined) return text;
  const magnitude = BigInt(whole + fraction);
  const excess = String(magnitude).length - DOUBLE_DIGITS;
  if (excess <= 0) return text;

  const unit = 10n ** BigInt(excess);
  const awayFromZero = (rounding === 'up') !== (sign === '-');
  const rounded = ((magnitude + (awayFromZero ? unit - 1n : 0n)) / unit) * unit;
  const one = 10n ** BigInt(fraction.length);
  if (rounded / one >= 10n ** BigInt(wholeDigits)) return undefined;
  // A short value is left as it was written, so that maintenance has nothing to fix in it.
  if (rounded === magnitude && whole.length <= DOUBLE_DIGITS) return text;
  const decimals = String(rounded % one)
    .padStart(fraction.length, '0')
    .replace(/0+$/, '');
  return `${sign}${rounded / one}${decimals && `.${decimals}`}`;
}
