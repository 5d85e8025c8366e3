import { MAX_LINE_BYTES } from '../text/record-spool.ts';

export interface Flaw {
  readonly kind: 'long line' | 'unclosed quote';
  /** Where it begins, in characters from the start of the text. */
  readonly at: number;
}

/**
 * Watches CSV text for a line or a quoted value that does not end in time. DuckDB reads in
 * buffers, and can drop such a thing without a word when it spans several.
 */
export class CsvGuard {
  hasQuotedLineBreak = false;
  private seen = 0;
  private lineStart = 0;
  private openQuote: number | undefined;
  /** Where the last closing quote was, and where its value began. A quote right after it reopens. */
  private closed = { at: -2, opened: 0 };
  private tail = '\n';

  constructor(private readonly separator: string) {}

  /** Chunks must be shorter than the limit, as only lines that span chunks are measured. */
  check(chunk: string): Flaw | undefined {
    let nextBreak = chunk.indexOf('\n');
    // Notes whether the stretch of text up to here was both quoted and broken.
    const passOver = (upTo: number): void => {
      if (nextBreak < 0 || nextBreak > upTo) return;
      this.hasQuotedLineBreak ||= this.openQuote !== undefined;
      nextBreak = chunk.indexOf('\n', upTo);
    };
    for (let at = chunk.indexOf('"'); at >= 0; at = chunk.indexOf('"', at + 1)) {
      passOver(at);
      const position = this.seen + at;
      if (this.openQuote !== undefined) {
        this.closed = { at: position, opened: this.openQuote };
        this.openQuote = undefined;
      } else if (position === this.closed.at + 1) this.openQuote = this.closed.opened;
      else if (this.beginsField(chunk, at)) this.openQuote = position;
    }
    passOver(chunk.length);

    const firstBreak = chunk.indexOf('\n');
    const lineEnd = this.seen + (firstBreak < 0 ? chunk.length : firstBreak);
    if (lineEnd - this.lineStart > MAX_LINE_BYTES) return { kind: 'long line', at: this.lineStart };
    if (firstBreak >= 0) this.lineStart = this.seen + chunk.lastIndexOf('\n') + 1;

    this.seen += chunk.length;
    this.tail = (this.tail + chunk.slice(-2)).slice(-2);
    return this.seen - (this.openQuote ?? Infinity) > MAX_LINE_BYTES ? this.end() : undefined;
  }

  end(): Flaw | undefined {
    return this.openQuote === undefined
      ? undefined
      : { kind: 'unclosed quote', at: this.openQuote };
  }

  /** Like DuckDB, this allows one space between the separator and the quote. */
  private beginsField(chunk: string, at: number): boolean {
    const before = (back: number): string | undefined =>
      at >= back ? chunk[at - back] : this.tail.at(at - back);
    const previous = before(1) === ' ' ? before(2) : before(1);
    return previous === this.separator || previous === '\n';
  }
}
