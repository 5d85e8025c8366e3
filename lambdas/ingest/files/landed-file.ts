import { createReadStream } from 'node:fs';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import type { FileFormat } from '../../../pipeline/definition.ts';
import { UnreadableFileError } from '../../../pipeline/errors.ts';

/** A landing file and its copy on the worker's disk. */
export interface LandedFile {
  readonly key: string;
  readonly path: string;
}

const FORMATS: Readonly<Record<string, FileFormat>> = {
  tsv: 'tsv',
  json: 'json',
  jsonl: 'jsonl',
  ndjson: 'jsonl',
  parquet: 'parquet',
};

export function formatOf(key: string): FileFormat {
  return FORMATS[/\.(\w+?)(\.gz)?$/.exec(key.toLowerCase())?.[1] ?? ''] ?? 'csv';
}

export function unreadable(
  file: LandedFile,
  cause: string,
  suggestion: string,
): UnreadableFileError {
  return new UnreadableFileError(`${file.key} cannot be read: ${cause}.`, {
    suggestion,
    context: { file: file.key },
  });
}

/** The file's bytes, unpacked if its name ends in `.gz`. */
export async function* bytesOf(file: LandedFile): AsyncIterable<Buffer> {
  const stored = createReadStream(file.path, { highWaterMark: 2 ** 20 });
  const gzipped = /\.gz$/i.test(file.key);
  const stream: Readable = gzipped
    ? pipeline(stored, createGunzip({ chunkSize: 2 ** 20 }), () => {})
    : stored;
  try {
    yield* stream;
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!code?.startsWith('Z_')) throw error;
    throw unreadable(file, `its gzip is cut off or damaged (${message})`, 'Upload it again.');
  }
}

/** The file's text, without a byte order mark and with every line ending as `\n`. */
export async function* textOf(file: LandedFile, encoding: string): AsyncIterable<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  const decode = (bytes?: Buffer): string => {
    try {
      return decoder.decode(bytes, { stream: bytes !== undefined });
    } catch {
      const suggestion = "Save it as UTF-8, or set encoding, such as 'windows-1252' or 'utf-16le'.";
      throw unreadable(file, `it is not ${encoding} text`, suggestion);
    }
  };
  let afterCarriageReturn = false;
  for await (const bytes of bytesOf(file)) {
    const text = decode(bytes);
    if (text === '') continue;
    yield (afterCarriageReturn && text.startsWith('\n') ? text.slice(1) : text).replace(
      /\r\n?/g,
      '\n',
    );
    afterCarriageReturn = text.endsWith('\r');
  }
  yield decode();
}
