import { createReadStream, createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import type { UnreadableFileError } from '../../../pipeline/errors.ts';
import { count } from '../../../pipeline/text.ts';
import { MAX_LINE_BYTES } from '../text/record-mapper.ts';
import { CsvGuard, type Flaw } from './csv-guard.ts';
import type { Header } from './csv-header.ts';
import { HeaderFinder } from './csv-header-finder.ts';
import { PackedCsvFiles } from './csv-packed-files.ts';
import type { ReaderContext } from './file-reader.ts';
import { type LandedFile, unreadable, utf8Of } from './landed-file.ts';

/** The rows of a CSV file, in a UTF-8 file of their own with nothing above them. */
export interface CsvBody {
  readonly file: LandedFile;
  readonly path: string;
  readonly header: Header;
  /** How many lines of the original come before the body. */
  readonly linesAbove: number;
  readonly bytes: number;
  /** Set when it holds many files. */
  readonly pack?: PackedCsvFiles;
  readonly hasQuotedLineBreak: boolean;
  readonly mayHaveDecimalCommas: boolean;
}

const WRITE_AHEAD_BYTES = 8 * 2 ** 20;
export const HEADER_SEARCH_CHARACTERS = 2 ** 20;

/** Cuts the header off each of a step's files, and writes the rest to the worker's disk. */
export class CsvBodyExtractor {
  private readonly headers: HeaderFinder;
  /** By layout. */
  private readonly packs = new Map<string, PackedCsvFiles>();

  constructor(private readonly context: ReaderContext) {
    this.headers = new HeaderFinder(context.rows.reading.columns);
  }

  /** An empty file has no body. A small file joins others with its header, and they share one body. */
  async extract(file: LandedFile): Promise<CsvBody | undefined> {
    const { plan, rows, info } = this.context;
    const chunks = utf8Of(file, plan.encoding)[Symbol.asyncIterator]();
    try {
      let top = '';
      let chunk = await chunks.next();
      for (; !chunk.done && top.length < HEADER_SEARCH_CHARACTERS; chunk = await chunks.next())
        top += chunk.value.toString();
      if (chunk.done && /^[\s,;|]*$/.test(top)) return undefined;

      const header = this.headers.find(file, top);
      const titles = top.slice(0, header.start).match(/^.*[^\s,;|].*$/gm) ?? [];
      if (titles.length > 0)
        info(`passed over ${count(titles.length, 'line')} above the header of ${file.key}`);
      const linesAbove = top.slice(0, header.end).split('\n').length - 1;
      const rest = top.slice(header.end);
      if (chunk.done && PackedCsvFiles.accepts(file, header, rest)) {
        const pack = this.packFor(file, header);
        pack.add(file, linesAbove, rest);
        return pack;
      }

      async function* text(): AsyncIterable<Buffer> {
        yield Buffer.from(rest);
        for (; !chunk.done; chunk = await chunks.next()) yield chunk.value;
      }
      return await writeBody({ file, path: rows.workspace.newPath(), header, linesAbove }, text());
    } finally {
      await chunks.return?.();
    }
  }

  /** Call this before scanning the bodies. */
  flush(): void {
    for (const pack of this.packs.values()) pack.flush();
  }

  private packFor(file: LandedFile, header: Header): PackedCsvFiles {
    const layout = layoutOf(header);
    const pack =
      this.packs.get(layout) ??
      new PackedCsvFiles(file, this.context.rows.workspace.newPath(), header);
    this.packs.set(layout, pack);
    return pack;
  }
}

/** Throws if the text has a flaw that DuckDB would not report. */
async function writeBody(
  body: Pick<CsvBody, 'file' | 'path' | 'header' | 'linesAbove'>,
  text: AsyncIterable<Buffer>,
): Promise<CsvBody> {
  const guard = new CsvGuard(body.header.separator);
  let bytes = 0;
  let flaw: Flaw | undefined;
  async function* guarded(): AsyncIterable<Buffer> {
    for await (const chunk of text) {
      bytes += chunk.length;
      flaw = guard.check(chunk);
      yield chunk;
      if (flaw) return;
    }
  }
  // The buffer holds several chunks, so that one is hashed while an earlier one is written.
  await pipeline(guarded, createWriteStream(body.path, { highWaterMark: WRITE_AHEAD_BYTES }));
  flaw ??= guard.end();
  if (flaw) throw flawError(body.file, flaw.kind, (await linesAt(body, [flaw.at]))[0]);
  const { hasQuotedLineBreak, mayHaveDecimalCommas } = guard;
  return { ...body, bytes, hasQuotedLineBreak, mayHaveDecimalCommas };
}

/** Files with one layout are read in one scan. */
export function layoutOf({ separator, padded, fields }: Header): string {
  return JSON.stringify([separator, padded, fields]);
}

export function flawError(
  file: LandedFile,
  kind: Flaw['kind'],
  line: number | undefined,
): UnreadableFileError {
  return kind === 'long line'
    ? unreadable(file, `line ${line} is longer than ${MAX_LINE_BYTES / 2 ** 20} MiB`, 'Shorten it.')
    : unreadable(
        file,
        `line ${line} has an unclosed quote`,
        'Close it, and write a quote inside a value twice.',
      );
}

/** The line of the original file at each byte offset of its body. The offsets are in order. */
export async function linesAt(
  body: Pick<CsvBody, 'path' | 'linesAbove'>,
  offsets: readonly number[],
): Promise<number[]> {
  const lines: number[] = [];
  let [line, chunkStart] = [body.linesAbove + 1, 0];
  for await (const chunk of createReadStream(body.path) as AsyncIterable<Buffer>) {
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) {
      while ((offsets[lines.length] ?? Infinity) <= chunkStart + at) lines.push(line);
      line++;
    }
    chunkStart += chunk.length;
    if (lines.length === offsets.length) break;
  }
  return offsets.map((_, index) => lines[index] ?? line);
}
