import { createReadStream, createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { truncate } from '../../../pipeline/error-record.ts';
import type { UnreadableFileError } from '../../../pipeline/errors.ts';
import { looseName, MAX_COLUMNS } from '../../../pipeline/schema/columns.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import { MAX_LINE_BYTES } from '../text/record-mapper.ts';
import type { TextRows } from '../text/text-rows.ts';
import { CsvGuard, type Flaw } from './csv-guard.ts';
import { bestHeader, type Header, headerCandidates, MAX_LINES_ABOVE_HEADER } from './csv-header.ts';
import { PackedCsvFiles } from './csv-packed-files.ts';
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

/** Finds the header by the declared columns, and cuts it off. An empty file has no body, and a small one joins a pack, which is returned. */
export async function extractBody(
  file: LandedFile,
  rows: TextRows,
  encoding: string,
  info: (message: string) => void,
  packs: Map<string, PackedCsvFiles>,
): Promise<CsvBody | undefined> {
  const chunks = utf8Of(file, encoding)[Symbol.asyncIterator]();
  try {
    let top = '';
    let chunk = await chunks.next();
    for (; !chunk.done && top.length < HEADER_SEARCH_CHARACTERS; chunk = await chunks.next())
      top += chunk.value.toString();
    if (chunk.done && /^[\s,;|]*$/.test(top)) return undefined;

    const header = knownHeader(top, rows) ?? findHeader(file, top, rows);
    const titles = top.slice(0, header.start).match(/^.*[^\s,;|].*$/gm) ?? [];
    if (titles.length > 0)
      info(`passed over ${count(titles.length, 'line')} above the header of ${file.key}`);
    const [linesAbove, rest] = [
      top.slice(0, header.end).split('\n').length - 1,
      top.slice(header.end),
    ];
    if (chunk.done && PackedCsvFiles.accepts(file, header, rest)) {
      const pack =
        packs.get(layoutOf(header)) ?? new PackedCsvFiles(file, rows.workspace.newPath(), header);
      packs.set(layoutOf(header), pack);
      pack.add(file, linesAbove, rest);
      return pack;
    }

    const body = { file, path: rows.workspace.newPath(), header, linesAbove };
    const guard = new CsvGuard(header.separator);
    let [bytes, flaw]: [number, Flaw | undefined] = [0, undefined];
    async function* guarded(): AsyncIterable<Buffer> {
      const pass = (text: Buffer): Buffer => {
        bytes += text.length;
        flaw = guard.check(text);
        return text;
      };
      yield pass(Buffer.from(rest));
      for (; !chunk.done && !flaw; chunk = await chunks.next()) yield pass(chunk.value);
    }
    // Some chunks ahead, so that the next is hashed while the last is written.
    await pipeline(guarded, createWriteStream(body.path, { highWaterMark: WRITE_AHEAD_BYTES }));
    await refuse(body, flaw ?? guard.end());
    const { hasQuotedLineBreak, mayHaveDecimalCommas } = guard;
    return { ...body, bytes, hasQuotedLineBreak, mayHaveDecimalCommas };
  } finally {
    await chunks.return?.();
  }
}

/** Files with one layout are read in one scan. */
export function layoutOf({ separator, padded, fields }: Header): string {
  return JSON.stringify([separator, padded, fields]);
}

// Thousands of files share a header, and finding it took longer than reading one of them.
const lastPerfect = new WeakMap<TextRows, { readonly text: string; readonly header: Header }>();

function knownHeader(top: string, rows: TextRows): Header | undefined {
  const last = lastPerfect.get(rows);
  return last && top.startsWith(last.text) ? last.header : undefined;
}

async function refuse(
  body: Pick<CsvBody, 'file' | 'path' | 'linesAbove'>,
  flaw: Flaw | undefined,
): Promise<void> {
  if (flaw) throw flawError(body.file, flaw.kind, (await linesAt(body, [flaw.at]))[0]);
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

function findHeader(file: LandedFile, top: string, rows: TextRows): Header {
  const declared = rows.reading.columns.map(({ name, path = name }) => path);
  const wanted = new Set(declared.map(looseName));
  const matches = ({ fields }: Header): number =>
    new Set(fields.map(looseName).filter((name) => wanted.has(name))).size;
  const best = bestHeader(headerCandidates(top), matches, wanted.size);

  if (!best || best.score * 2 < wanted.size) {
    const first = JSON.stringify(truncate(top.trimStart().split('\n', 1)[0] ?? '', 200));
    throw unreadable(
      file,
      `none of its first ${MAX_LINES_ABOVE_HEADER} lines is a header with the columns ${listSome(declared, 20)}; it begins ${first}`,
      top.includes('\0')
        ? "If it is text, set encoding, such as 'utf-16le'."
        : "Give it that header, or mend the entity's columns or format.",
    );
  }
  const { fields } = best.header;
  if (fields.length > MAX_COLUMNS) {
    throw unreadable(
      file,
      `it has ${fields.length} columns, and the limit is ${MAX_COLUMNS}`,
      'Split it.',
    );
  }
  const names = fields.map(looseName);
  const twice = fields.find((field, index) => field && names.indexOf(looseName(field)) < index);
  if (twice) throw unreadable(file, `its header has ${twice} twice`, 'Rename or remove one.');
  const text = top.slice(0, best.header.end);
  if (best.score === wanted.size && text.endsWith('\n') && !/"/.test(text.replace(/"[^"]*"/g, '')))
    lastPerfect.set(rows, { text, header: best.header });
  return best.header;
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
