import { parse } from 'lossless-json';
import { messageOf, truncate } from '../../../../pipeline/error-record.ts';
import type { UnreadableFileError } from '../../../../pipeline/errors.ts';
import { MAX_NESTING } from '../../text/field-text.ts';
import { utf8Of } from '../file-text.ts';
import { type LandedFile, unreadable, unreadableQuoting } from '../landed-file.ts';
import { WORD_BYTES } from './words.ts';

export const [QUOTE, COMMA, COLON, BACKSLASH, LINE_FEED] = [34, 44, 58, 92, 10] as const;
export const [OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT] = [91, 93, 123, 125] as const;

// One value is parsed in memory, where it takes about ten times this.
const MAX_VALUE_BYTES = 128 * 2 ** 20;

const NULS = Buffer.alloc(WORD_BYTES);

export type Parsed = { readonly value: unknown } | { readonly problem: string };

export function isSpace(byte: number | undefined): boolean {
  return byte === 32 || byte === LINE_FEED || byte === 13 || byte === 9;
}

/**
 * A position in a JSON file of any size. It only finds where values begin and end, and holds one at
 * a time. Whether a value is sound is for the parser that gets it to say.
 */
export class JsonCursor {
  bytes: Buffer = Buffer.alloc(0);
  /** The same with NULs after them, which stop any scan. V8 slows a loop that has once read past an end. */
  terminated: Buffer = NULS;
  at = 0;
  private ended = false;
  private readonly chunks: AsyncIterator<Buffer>;
  private lineNumber = 1;
  /** The first line feed that has not been counted, or the end of the bytes. */
  private nextBreak = 0;

  constructor(
    readonly file: LandedFile,
    encoding: string,
  ) {
    this.chunks = utf8Of(file, encoding)[Symbol.asyncIterator]();
  }

  get line(): number {
    for (; this.nextBreak < this.at; this.lineNumber++) this.findBreak(this.nextBreak + 1);
    return this.lineNumber;
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }

  /** Like `peek`, but undefined at the end of what has been read so far. */
  skipSpace(): number | undefined {
    while (isSpace(this.terminated[this.at])) this.at++;
    return this.at < this.bytes.length ? this.terminated[this.at] : undefined;
  }

  /** Moves to the next byte that is not white space, and returns it. */
  async peek(): Promise<number | undefined> {
    while (this.skipSpace() === undefined && (await this.readMore()));
    return this.bytes[this.at];
  }

  /** Moves past the next byte if it is this one. */
  async accept(byte: number): Promise<boolean> {
    const isNext = (await this.peek()) === byte;
    if (isNext) this.at++;
    return isNext;
  }

  async expect(byte: number): Promise<void> {
    if (await this.accept(byte)) return;
    const found = this.at < this.bytes.length ? JSON.stringify(this.rest(20)) : 'the end';
    throw this.invalid(`${String.fromCharCode(byte)} was expected, and not ${found}`);
  }

  /** Moves past the next value, and returns its text. */
  async text(): Promise<string> {
    await this.peek();
    const end = await this.find(() => valueEnd(this.bytes, this.at, false), MAX_VALUE_BYTES);
    if (end !== undefined) return this.take(end);
    throw unreadable(
      this.file,
      `the value at line ${this.line} is longer than ${MAX_VALUE_BYTES / 2 ** 20} MiB`,
      'If the records are inside it, set records to their path.',
    );
  }

  /** Moves past the next value, and returns it with its text. An unsound one makes the file unreadable. */
  async value(): Promise<{ value: unknown; raw: string; line: number }> {
    await this.peek();
    const { line } = this;
    const raw = await this.text();
    const parsed = parseExactly(raw);
    if ('value' in parsed) return { ...parsed, raw, line };
    const position = Number(/position (\d+)/.exec(parsed.problem)?.[1] ?? 0);
    const linesIn = raw.slice(0, position).split('\n').length - 1;
    throw this.invalid(parsed.problem.replace(/ at position \d+/, ''), line + linesIn);
  }

  /**
   * Reads on until `locate` gives a position. At the end of the file it is that end, and it is
   * undefined when `most` bytes were not enough.
   */
  async find(locate: () => number, most: number): Promise<number | undefined> {
    for (;;) {
      const end = locate();
      const length = (end < 0 ? this.bytes.length : end) - this.at;
      if (length > most) return undefined;
      if (end >= 0) return end;
      if (!(await this.readMore())) return this.bytes.length;
    }
  }

  take(end: number): string {
    const text = this.bytes.toString('utf8', this.at, end);
    this.at = end;
    return text;
  }

  invalid(problem: string, line: number = this.line): UnreadableFileError {
    return unreadableQuoting(
      this.file,
      problem,
      (quote) => `its JSON is not valid at line ${line} (${quote})`,
      'Fix it, or upload it again if it was cut off.',
    );
  }

  private rest(length: number): string {
    return this.bytes.toString('utf8', this.at, this.at + length);
  }

  /** It at least doubles what is left, so that a long value is not searched once for each chunk. */
  private async readMore(): Promise<boolean> {
    const left = this.bytes.subarray(this.at);
    const added: Buffer[] = [];
    for (let length = 0; !this.ended && length <= left.length; ) {
      const next = await this.chunks.next();
      if (next.done) this.ended = true;
      else length += added[added.push(next.value) - 1]?.length ?? 0;
    }
    if (added.length === 0) return false;
    this.lineNumber = this.line;
    this.terminated = Buffer.concat([left, ...added, NULS]);
    this.bytes = this.terminated.subarray(0, -NULS.length);
    this.at = 0;
    this.findBreak(0);
    return true;
  }

  private findBreak(from: number): void {
    const found = this.bytes.indexOf(LINE_FEED, from);
    this.nextBreak = found < 0 ? this.bytes.length : found;
  }
}

/** Where the value at `start` ends, by its brackets and quotes, or -1. With `withinLine`, a line feed ends it too. */
export function valueEnd(bytes: Buffer, start: number, withinLine: boolean): number {
  let [depth, inString] = [0, false];
  for (let at = start; at < bytes.length; at++) {
    const byte = bytes[at];
    // No string holds a line feed, so one that is left open does not run on through the file.
    if (byte === LINE_FEED && (withinLine || inString)) return at;
    if (inString) {
      if (byte === BACKSLASH && bytes[at + 1] !== LINE_FEED) at++;
      else if (byte === QUOTE) {
        inString = false;
        if (depth === 0) return at + 1;
      }
    } else if (byte === QUOTE) inString = true;
    else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY) {
      if (--depth <= 0) return depth === 0 || at === start ? at + 1 : at;
    } else if (depth === 0 && at > start && (byte === COMMA || isSpace(byte))) return at;
  }
  return -1;
}

/** Unlike JSON.parse, this keeps every digit and refuses a key that has two values. */
export function parseExactly(text: string): Parsed {
  try {
    return { value: parse(text) };
  } catch (error) {
    const tooDeep = error instanceof RangeError;
    return {
      problem: tooDeep
        ? `nested deeper than ${MAX_NESTING} levels`
        : truncate(messageOf(error), 200),
    };
  }
}
