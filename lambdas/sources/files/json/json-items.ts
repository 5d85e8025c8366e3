// The ways that records lie in a JSON file: on lines, one after another, in an array, or at a path.

import { looseName } from '../../../../pipeline/schema/columns.ts';
import { listSome } from '../../../../pipeline/text.ts';
import { MAX_LINE_BYTES } from '../../text/text-spool.ts';
import { unreadable, unreadableQuoting } from '../landed-file.ts';
import {
  CLOSE_ARRAY,
  CLOSE_OBJECT,
  COLON,
  COMMA,
  isSpace,
  type JsonCursor,
  LINE_FEED,
  OPEN_ARRAY,
  OPEN_OBJECT,
  type Parsed,
  parseExactly,
  valueEnd,
} from './json-cursor.ts';

/** A record, or text that should have been one. */
export type JsonItem = Parsed & { readonly line: number; readonly raw: string };

/** Lets a reader take simple records straight from the bytes. Those are not yielded. */
export interface Shortcut {
  /** Where the record at `start` ends, or -1 if it must be parsed. The bytes end with a word of NULs. */
  scan(bytes: Buffer, start: number, withinLine: boolean): number;
  /** Takes the record that was last scanned. */
  take(line: number): void;
}

/** A line holds one record, or several with nothing between them. One that is unsound spoils only its own line. */
export async function* lineItems(cursor: JsonCursor, shortcut?: Shortcut): AsyncIterable<JsonItem> {
  for (;;) {
    while (shortcut && cursor.skipSpace() === OPEN_OBJECT) {
      const end = shortcut.scan(cursor.terminated, cursor.at, true);
      if (end < 0 || endOfRecord(cursor.terminated, end) !== end) break;
      shortcut.take(cursor.line);
      cursor.at = end;
    }
    if ((await cursor.peek()) === undefined) return;

    const { line } = cursor;
    const locate = (): number => endOfRecord(cursor.bytes, valueEnd(cursor.bytes, cursor.at, true));
    const end = await cursor.find(locate, MAX_LINE_BYTES);
    if (end === undefined) {
      const cause = `line ${line} is longer than ${MAX_LINE_BYTES / 2 ** 20} MiB`;
      throw unreadable(cursor.file, cause, 'Put each record on a line of its own.');
    }
    const raw = cursor.take(end).trimEnd();
    const parsed = parseExactly(raw);
    // A bracket or a quote that is left open has swallowed the records after it.
    if ('problem' in parsed && raw.includes('}{"')) throw cursor.invalid(parsed.problem, line);
    yield { ...parsed, line, raw };
  }
}

/** A value is a record if another or the line's end follows. If not, the rest of the line is one bad record. */
function endOfRecord(bytes: Buffer, valueEndsAt: number): number {
  if (valueEndsAt < 0) return -1;
  let at = valueEndsAt;
  while (bytes[at] !== LINE_FEED && isSpace(bytes[at])) at++;
  const next = bytes[at];
  return next === LINE_FEED || next === OPEN_OBJECT ? valueEndsAt : bytes.indexOf(LINE_FEED, at);
}

/** The records at a path in each document. The file is unreadable if any part of it is unsound. */
export async function* documentItems(
  cursor: JsonCursor,
  path: readonly string[],
  shortcut?: Shortcut,
): AsyncIterable<JsonItem> {
  async function* below(depth: number): AsyncIterable<JsonItem> {
    const [first, segment] = [await cursor.peek(), path[depth]];
    if (first === OPEN_ARRAY && segment === undefined) return yield* elementItems(cursor, shortcut);
    const isList = first === OPEN_ARRAY;
    if (segment === undefined || (!isList && first !== OPEN_OBJECT)) {
      const item = await cursor.value();
      if (item.value === null && path.length > 0) return;
      if (segment === undefined) return yield item;
      throw missingPath(cursor, path, `a plain value in its place`);
    }
    // Where the path names no position in an array, it goes on in each element, as in a list of pages.
    const takesAll = isList && !/^\d+$/.test(segment);
    const seen: string[] = [];
    let found = takesAll;
    for await (const name of entriesOf(cursor)) {
      const isOnPath = looseName(name) === looseName(segment);
      found ||= isOnPath;
      if (takesAll || isOnPath) yield* below(takesAll ? depth : depth + 1);
      else await cursor.value();
      if (seen.length <= 20) seen.push(name);
    }
    if (!found) throw missingPath(cursor, path, listSome(seen, 20) || 'nothing');
  }
  while ((await cursor.peek()) !== undefined) yield* below(0);
}

function missingPath(cursor: JsonCursor, path: readonly string[], has: string): Error {
  return unreadableQuoting(
    cursor.file,
    has,
    (quote) =>
      `it has no ${path.join('.')}, where records says that its rows are; at line ${cursor.line} it has ${quote}`,
    'Fix records.',
  );
}

async function* elementItems(cursor: JsonCursor, shortcut?: Shortcut): AsyncIterable<JsonItem> {
  await cursor.expect(OPEN_ARRAY);
  if (await cursor.accept(CLOSE_ARRAY)) return;
  do {
    while (shortcut && cursor.skipSpace() === OPEN_OBJECT) {
      const end = shortcut.scan(cursor.terminated, cursor.at, false);
      if (end < 0 || cursor.terminated[end] !== COMMA) break;
      shortcut.take(cursor.line);
      cursor.at = end + 1;
    }
    yield await cursor.value();
  } while (await cursor.accept(COMMA));
  await cursor.expect(CLOSE_ARRAY);
}

/** Yields each key of an object, or each position of an array. The caller then moves past its value. */
export async function* entriesOf(cursor: JsonCursor): AsyncIterable<string> {
  const isList = await cursor.accept(OPEN_ARRAY);
  if (!isList) await cursor.expect(OPEN_OBJECT);
  const close = isList ? CLOSE_ARRAY : CLOSE_OBJECT;
  if (await cursor.accept(close)) return;
  let position = 0;
  do {
    const key = isList ? String(position++) : (await cursor.value()).value;
    if (typeof key !== 'string') throw cursor.invalid('a key in quotes was expected');
    if (!isList) await cursor.expect(COLON);
    yield key;
  } while (await cursor.accept(COMMA));
  await cursor.expect(close);
}
