import type { Respelled } from './numbers.ts';
import type { TimeZone } from './time-zone.ts';

export interface DateSpelling {
  /** `dmy`, `mdy` or `ymd`, from `dateFormat`. */
  readonly order?: string;
  readonly timeZone?: TimeZone;
}

type Day = { readonly year: number; readonly month: number; readonly day: number };
type Problem = { readonly problem: string };

const AMBIGUOUS = { problem: 'ambiguous date; set dateFormat, such as DD/MM/YYYY or MM/DD/YYYY' };
const NOT_A_DATE = { problem: 'not a date' };

const MONTHS =
  'january february march april may june july august september october november december'.split(
    ' ',
  );
const WEEKDAY = /^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+/;
const TIME =
  /(?:t|,?\s+)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)?\s*([ap]m)?\s*(z|utc|gmt|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?)?$/;
const COMPACT_ISO = /^(\d{8})t(\d\d)(\d\d)(\d\d)/;
// As in POSIX: 69 is 1969, and 68 is 2068.
const CENTURY_PIVOT = 69;

export function respellTime(
  text: string,
  type: 'date' | 'timestamp',
  spelling: DateSpelling,
): Respelled {
  const lower = text.toLowerCase().replace(WEEKDAY, '').replace(COMPACT_ISO, '$1t$2:$3:$4');
  const time = TIME.exec(lower);
  const day = readDay(lower.slice(0, time?.index), spelling.order);
  if ('problem' in day) return day;
  const midnight = midnightOf(day);
  if (midnight === undefined) return { problem: 'no such date' };

  const [, hour = '0', minute = '0', second = '0', fraction = '', meridiem, zone] = time ?? [];
  const hours = meridiem ? (Number(hour) % 12) + (meridiem === 'pm' ? 12 : 0) : Number(hour);
  const offset = zone === undefined ? undefined : offsetOf(zone);
  if (
    Number(hour) > (meridiem ? 12 : 23) ||
    Number(minute) > 59 ||
    Number(second) > 59 ||
    Number.isNaN(offset)
  ) {
    return { problem: 'no such time or offset' };
  }
  const wallClock = midnight + ((hours * 60 + Number(minute)) * 60 + Number(second)) * 1000;

  if (type === 'date') {
    // An instant falls on one day in UTC. A bare time of day would merely be dropped.
    if (offset === undefined && wallClock !== midnight) {
      return { problem: 'has a time of day; declare the column as timestamp' };
    }
    return { value: new Date(wallClock - (offset ?? 0)).toISOString().slice(0, 10) };
  }
  if (/[1-9]/.test(fraction.slice(6))) {
    return { problem: 'finer than the microseconds that a timestamp holds; declare it as string' };
  }
  const instants =
    offset === undefined && spelling.timeZone
      ? spelling.timeZone.instantsAt(wallClock)
      : [wallClock - (offset ?? 0)];
  if (instants.length !== 1) {
    return {
      problem: `the clocks of timeZone ${instants.length ? 'repeat' : 'skip'} this time; give its offset`,
    };
  }
  const seconds = new Date(instants[0] as number).toISOString().slice(0, 19);
  return { value: `${seconds}.${fraction.slice(0, 6) || 0}` };
}

function readDay(text: string, order: string | undefined): Day | Problem {
  if (/^\d{8}$/.test(text)) {
    const pattern = order && order !== 'ymd' ? /(..)(..)(....)/ : /(....)(..)(..)/;
    return readDay(text.replace(pattern, '$1-$2-$3'), order);
  }
  const parts = text.replace(/(\d)(st|nd|rd|th)\b/, '$1').split(/[-/.,]\s*|\s+/);
  const named = parts.findIndex((part) => /^[a-z]{3,}$/.test(part));
  if (named >= 0)
    parts[named] = String(
      MONTHS.findIndex((month) => month.startsWith(parts[named] as string)) + 1,
    );
  if (parts.length !== 3 || !parts.every((part) => /^(\d\d?|\d{4})$/.test(part))) return NOT_A_DATE;

  const fields = orderOf(parts as [string, string, string], named, order);
  if (fields === undefined) return AMBIGUOUS;
  const [year = '', month, day] = [...'ymd'].map((field) => parts[fields.indexOf(field)]);
  if (year.length === 1) return NOT_A_DATE;
  const century = year.length === 4 ? 0 : Number(year) < CENTURY_PIVOT ? 2000 : 1900;
  return { year: century + Number(year), month: Number(month), day: Number(day) };
}

/** The order of a date's parts, where the format or the text itself leaves only one. */
function orderOf(
  [first, second, third]: [string, string, string],
  namedMonth: number,
  order: string | undefined,
): string | undefined {
  if (first.length === 4) return 'ymd';
  if (third.length !== 4 && !order) return undefined;
  if (namedMonth === 0) return 'mdy';
  if (namedMonth === 1 && (third.length === 4 || order === 'mdy')) return 'dmy';
  if (order && (order !== 'ymd' || third.length !== 4)) return order;
  if (Number(first) > 12 || Number(first) === Number(second)) return 'dmy';
  return Number(second) > 12 ? 'mdy' : undefined;
}

function midnightOf({ year, month, day }: Day): number | undefined {
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return year > 0 && date.getUTCMonth() === month - 1 && date.getUTCDate() === day
    ? date.getTime()
    : undefined;
}

function offsetOf(zone: string): number {
  const [, sign, hours = 0, minutes = 0] = /([+-])(\d\d):?(\d\d)?/.exec(zone) ?? [];
  if (Number(hours) > 14 || Number(minutes) > 59) return Number.NaN;
  return (sign === '-' ? -60_000 : 60_000) * (Number(hours) * 60 + Number(minutes));
}
