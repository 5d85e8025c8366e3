import { isLosslessNumber, stringify } from 'lossless-json';
import type { ColumnType } from '../../../pipeline/definition.ts';
import { looseName } from '../../../pipeline/schema/columns.ts';
import { isNumeric } from './respell.ts';

export const MAX_NESTING = 100;

/** A value cannot be written as text without loss. Only its own row is quarantined. */
export class FieldError extends Error {}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === '[object Object]' && !isLosslessNumber(value);
}

/** `customer.tags[0]` as `customer`, `tags` and `0`. */
export function pathSegments(path: string): string[] {
  return path
    .replace(/^\$\./, '')
    .split(/[.[\]]+/)
    .filter(Boolean);
}

export function valueAt(root: unknown, segments: readonly string[]): unknown {
  let value = root;
  for (const segment of segments) {
    if (!Array.isArray(value) && !isRecord(value)) return undefined;
    const key = Object.hasOwn(value, segment)
      ? segment
      : Object.keys(value).find((candidate) => looseName(candidate) === looseName(segment));
    value = key === undefined ? undefined : Reflect.get(value, key);
  }
  return value;
}

/** The text that a CSV file would hold for a value from JSON or from code. */
export function fieldText(value: unknown, type: ColumnType, decimalComma: boolean): string | null {
  if (value === null || value === undefined) return null;
  if (type === 'json') return isJsonDocument(value) ? value : toJson(value);
  if (value instanceof Date) return value.toJSON() ?? 'Invalid Date';

  if (typeof value === 'number' || isLosslessNumber(value)) {
    const rounded =
      typeof value === 'number' && Number.isInteger(value) && !Number.isSafeInteger(value);
    if (rounded && type !== 'double') {
      throw new FieldError(
        'the number is too large for JavaScript to hold exactly; yield a bigint or a string',
      );
    }
    return decimalComma && isNumeric(type) ? String(value).replace('.', ',') : String(value);
  }
  if (typeof value !== 'object') return String(value);
  // A class such as Decimal or ObjectId gives its value through toJSON.
  const plain: unknown = (value as { toJSON?: () => unknown }).toJSON?.() ?? value;
  return typeof plain === 'string' ? plain : toJson(value);
}

function isJsonDocument(value: unknown): value is string {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return false;
  try {
    JSON.parse(value);
    return true;
  } catch {
    return false;
  }
}

function toJson(value: unknown): string {
  requirePlain(value, MAX_NESTING);
  return stringify(value) ?? 'null';
}

function requirePlain(value: unknown, levelsLeft: number): void {
  if (typeof value !== 'object' || value === null || isLosslessNumber(value)) return;
  if (levelsLeft === 0) throw new FieldError(`nested deeper than ${MAX_NESTING} levels`);
  if (value instanceof Map || value instanceof Set || value instanceof Promise) {
    throw new FieldError(
      `a ${value.constructor.name} has no JSON form; yield plain objects and arrays`,
    );
  }
  for (const child of Object.values(value)) requirePlain(child, levelsLeft - 1);
}
