import type { ColumnType, SpellingOptions } from '../../../pipeline/definition.ts';
import { dateOrder } from '../../../pipeline/schema/columns.ts';
import { respellTime } from './dates.ts';
import { type Respelled, respellNumber } from './numbers.ts';
import { TimeZone } from './time-zone.ts';

/** Undefined stands for a blank, which is null. */
export type Respell = (
  text: string,
  type: ColumnType,
  dotInDoubt: boolean,
) => Respelled | undefined;

const BOOLEANS = new Map([
  ...['true', 't', 'yes', 'y', '1', '1.0', 'on'].map((word) => [word, 'true'] as const),
  ...['false', 'f', 'no', 'n', '0', '0.0', 'off'].map((word) => [word, 'false'] as const),
]);

// Far beyond any number or date, and short enough that no pattern can take long over it.
const MAX_VALUE_LENGTH = 500;

/** Reads numbers, dates and booleans as people write them, and never guesses. */
export function respeller({ dateFormat, decimalSeparator, timeZone }: SpellingOptions): Respell {
  const dates = {
    order: dateFormat && dateOrder(dateFormat),
    timeZone: timeZone ? new TimeZone(timeZone) : undefined,
  };
  return (raw, type, dotInDoubt) => {
    const text = raw.trim();
    if (text === '') return undefined;
    if (text.length > MAX_VALUE_LENGTH) return { problem: `too long for ${type}` };
    if (type === 'date' || type === 'timestamp') return respellTime(text, type, dates);
    if (type !== 'boolean')
      return respellNumber(text, scaleOf(type), { decimalSeparator, dotInDoubt });
    const value = BOOLEANS.get(text.toLowerCase());
    return value ? { value } : { problem: 'not a boolean' };
  };
}

/** How many decimals a numeric type holds exactly. */
export function scaleOf(type: ColumnType): number | undefined {
  return type === 'double' ? undefined : Number(/,(\d+)\)$/.exec(type)?.[1] ?? 0);
}

export function isNumeric(type: ColumnType): boolean {
  return /^(integer|bigint|double|decimal)/.test(type);
}
