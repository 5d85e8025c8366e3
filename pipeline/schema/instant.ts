import * as z from 'zod';
import { choose } from './values.ts';

const DAY_MS = 86_400_000;
const ISO_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;

/** Reads an ISO date or time as UTC unless it has an offset, so that every machine agrees. */
export function toInstant(input: string, dateMeans: 'start' | 'end'): string | undefined {
  const [, date, time, offset = 'Z'] = ISO_TIME.exec(input) ?? [];
  const instant = Date.parse(`${date}T${time ?? '00:00'}${offset}`);
  // Date.parse rolls 30 February over into March.
  if (Number.isNaN(instant) || !z.iso.date().safeParse(date).success) return undefined;
  return new Date(instant + (!time && dateMeans === 'end' ? DAY_MS : 0)).toISOString();
}

export function instant(dateMeans: 'start' | 'end' = 'start') {
  return choose((value) => {
    const parsed = toInstant(value instanceof Date ? value.toJSON() : String(value), dateMeans);
    if (parsed) return z.unknown().transform(() => parsed);
    return `is ${JSON.stringify(value)}; write it like 2026-01-31 or 2026-01-31T06:00:00Z`;
  });
}
