// Checks what the user's `extract`, `transform` and `parse` functions give.

import type { CursorPage, Page } from '../../pipeline/definition.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { listSome } from '../../pipeline/text.ts';

export function requireIterable<Iterated>(value: Iterated, name: string): Iterated {
  if (value instanceof Object && (Symbol.asyncIterator in value || Symbol.iterator in value))
    return value;
  throw new PermanentError(`${name} returned ${kindOf(value)}.`, {
    suggestion: `Write it as a generator that yields arrays of rows: async *${name}() { yield rows; }`,
  });
}

export function unpack(page: Page): CursorPage {
  if (Array.isArray(page)) return { rows: page };
  if (page instanceof Object && 'rows' in page && Array.isArray(page.rows)) return page;
  throw new PermanentError(`The function yielded ${kindOf(page)}.`, {
    suggestion: 'Yield an array of rows, or from extract { rows, cursor }.',
  });
}

/** What comes in place of a page is often a row, whose values may be sensitive. */
function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (typeof value !== 'object') return `a ${typeof value}`;
  const keys = Object.keys(value);
  return keys.length > 0 ? `an object with ${truncate(listSome(keys), 200)}` : 'an object';
}
