import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { UnreadableFileError } from '../../../pipeline/errors.ts';

export interface LandedFile {
  readonly key: string;
  /** Its bytes as they are stored. */
  open(): AsyncIterable<Buffer>;
}

export function onDisk(key: string, path: string): LandedFile {
  return { key, open: () => createReadStream(path, { highWaterMark: 2 ** 20 }) };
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
  const stored = file.open();
  const gzipped = /\.gz$/i.test(file.key);
  const stream: AsyncIterable<Buffer> = gzipped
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

const BYTE_ORDER_MARK = Buffer.from('\ufeff');
const [LINE_FEED, CARRIAGE_RETURN] = [10, 13];

/** The file's text, without a byte order mark and with every line ending as `\n`. */
export async function* textOf(file: LandedFile, encoding: string): AsyncIterable<string> {
  for await (const bytes of utf8Of(file, encoding)) yield bytes.toString();
}

/** Like `textOf`, but as UTF-8 bytes. No chunk ends inside a character. */
export async function* utf8Of(file: LandedFile, encoding: string): AsyncIterable<Buffer> {
  const convert = converterFrom(encoding);
  const converted = (bytes?: Buffer): Buffer => {
    const text = convert(bytes);
    if (text) return text;
    throw unreadable(
      file,
      `it is not ${encoding} text`,
      "Save it as UTF-8, or set encoding, such as 'windows-1252' or 'utf-16le'.",
    );
  };

  let [atStart, afterCarriageReturn] = [true, false];
  for await (const bytes of bytesOf(file)) {
    let text = converted(bytes);
    if (text.length === 0) continue;
    if (atStart && BYTE_ORDER_MARK.equals(text.subarray(0, 3))) text = text.subarray(3);
    if (afterCarriageReturn && text[0] === LINE_FEED) text = text.subarray(1);
    [atStart, afterCarriageReturn] = [false, text.at(-1) === CARRIAGE_RETURN];
    // latin1 maps each byte to one character, so the round trip changes no other byte.
    yield text.includes(CARRIAGE_RETURN)
      ? Buffer.from(text.toString('latin1').replace(/\r\n?/g, '\n'), 'latin1')
      : text;
  }
  yield converted();
}

/** Call it with each chunk, and with none at the end. It returns undefined for bytes that are not in the encoding. */
type Converter = (bytes?: Buffer) => Buffer | undefined;

function converterFrom(encoding: string): Converter {
  const decoder = new TextDecoder(encoding, { fatal: true });
  // Decoding UTF-8 only to encode it again took longer than parsing it.
  if (decoder.encoding === 'utf-8') return utf8Checker();
  return (bytes) => {
    try {
      return Buffer.from(decoder.decode(bytes, { stream: bytes !== undefined }));
    } catch {
      return undefined;
    }
  };
}

function utf8Checker(): Converter {
  let unfinished: Buffer = Buffer.alloc(0);
  return (bytes) => {
    const all =
      bytes && unfinished.length === 0
        ? bytes
        : Buffer.concat([unfinished, bytes ?? Buffer.alloc(0)]);
    // A character has up to four bytes, so the last three may begin one that the next chunk ends.
    const held = (bytes ? [0, 1, 2, 3] : [0]).find((count) =>
      isUtf8(all.subarray(0, all.length - count)),
    );
    if (held === undefined) return undefined;
    unfinished = all.subarray(all.length - held);
    return all.subarray(0, all.length - held);
  };
}
