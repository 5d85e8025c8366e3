import { MAX_LINE_BYTES } from '../text/record-mapper.ts';

export interface Flaw {
  readonly kind: 'long line' | 'unclosed quote';
  /** Where it begins, in bytes from the start of the text. */
  readonly at: number;
}

// Enough of the previous chunk to hold any value that is read as a number.
const TAIL_BYTES = 512;
const [LINE_FEED, QUOTE] = [10, 34];

/**
 * Checks CSV text for a line that is too long, or a quote that is never closed. DuckDB reads in
 * buffers, and can drop either with no error when it spans several of them.
 */
export class CsvGuard {
  hasQuotedLineBreak = false;
  /** False only if no value can end like 1,5 or 1,50. */
  mayHaveDecimalCommas = false;
  private seen = 0;
  private lineStart = 0;
  private openQuote: number | undefined;
  /** Where the last closing quote was, and where its value began. A quote right after it reopens. */
  private closed = { at: -2, opened: 0 };
  private tail = '\n';

  constructor(private readonly separator: string) {}

  static mayHaveDecimalCommas(text: string, separator: string): boolean {
    return (separator === ',' ? /,\d\d? *"/ : /,\d\d?[\s"|;]/).test(text);
  }

  /** Chunks must be shorter than the limit, as only lines that span chunks are measured. */
  check(chunk: Buffer): Flaw | undefined {
    // Where the comma separates, only a quoted value can hold one.
    if (this.separator !== ',' || this.openQuote !== undefined || chunk.includes(QUOTE))
      this.noteDecimalCommas(this.tail + chunk.toString('latin1'));

    let nextBreak = chunk.indexOf(LINE_FEED);
    // Notes whether the text up to here has a line break inside quotes.
    const passOver = (upTo: number): void => {
      if (nextBreak < 0 || nextBreak > upTo) return;
      this.hasQuotedLineBreak ||= this.openQuote !== undefined;
      nextBreak = chunk.indexOf(LINE_FEED, upTo);
    };
    for (let at = chunk.indexOf(QUOTE); at >= 0; at = chunk.indexOf(QUOTE, at + 1)) {
      passOver(at);
      const position = this.seen + at;
      if (this.openQuote !== undefined) {
        this.closed = { at: position, opened: this.openQuote };
        this.openQuote = undefined;
      } else if (position === this.closed.at + 1) this.openQuote = this.closed.opened;
      else if (this.beginsField(chunk, at)) this.openQuote = position;
    }
    passOver(chunk.length);

    const firstBreak = chunk.indexOf(LINE_FEED);
    const lineEnd = this.seen + (firstBreak < 0 ? chunk.length : firstBreak);
    if (lineEnd - this.lineStart > MAX_LINE_BYTES) return { kind: 'long line', at: this.lineStart };
    if (firstBreak >= 0) this.lineStart = this.seen + chunk.lastIndexOf(LINE_FEED) + 1;

    this.seen += chunk.length;
    this.tail = (this.tail + chunk.subarray(-TAIL_BYTES).toString('latin1')).slice(-TAIL_BYTES);
    return this.seen - (this.openQuote ?? Infinity) > MAX_LINE_BYTES ? this.unclosed() : undefined;
  }

  end(): Flaw | undefined {
    this.noteDecimalCommas(`${this.tail}\n`);
    return this.unclosed();
  }

  private noteDecimalCommas(text: string): void {
    this.mayHaveDecimalCommas ||= CsvGuard.mayHaveDecimalCommas(text, this.separator);
  }

  private unclosed(): Flaw | undefined {
    return this.openQuote === undefined
      ? undefined
      : { kind: 'unclosed quote', at: this.openQuote };
  }

  /** Like DuckDB, this allows one space between the separator and the quote. */
  private beginsField(chunk: Buffer, at: number): boolean {
    const before = (back: number): string | undefined =>
      at >= back ? String.fromCharCode(chunk[at - back] as number) : this.tail.at(at - back);
    const previous = before(1) === ' ' ? before(2) : before(1);
    return previous === this.separator || previous === '\n';
  }
}
