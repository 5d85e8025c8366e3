import { createHash } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import picomatch from 'picomatch';
import { PermanentError } from '../../../pipeline/errors.ts';
import type { ObjectStore, StoredObject } from '../../store/object-store.ts';

// What editors, spreadsheets and Spark leave beside the real files.
const LITTER = /(^|\/)(~\$[^/]*|_SUCCESS|Thumbs\.db|desktop\.ini)$|(^|\/)__MACOSX\//;

/** The landing files that a glob matches, whatever the case of their names, in key order. */
export async function listLanding(landing: ObjectStore, glob: string): Promise<StoredObject[]> {
  const { base, isGlob } = picomatch.scan(glob, { unescape: true });
  const matches = picomatch(glob.normalize(), { nocase: true });
  const objects = await landing.list(isGlob && base ? `${base}/` : base);
  return objects
    .filter(({ key }) => (key === glob || matches(key.normalize())) && !LITTER.test(key))
    .map(({ key, size, etag }) => ({ key, size, etag }));
}

/** The SHA-256 of a file's bytes, which are also saved if a path is given. */
export async function hashFile(
  landing: ObjectStore,
  file: StoredObject,
  saveTo?: string,
): Promise<string> {
  const hash = createHash('sha256');
  async function* hashing(): AsyncIterable<Buffer> {
    for await (const chunk of await landing.open(file)) {
      hash.update(chunk as Buffer);
      yield chunk as Buffer;
    }
  }
  if (saveTo) await pipeline(hashing, createWriteStream(saveTo));
  else for await (const _chunk of hashing());
  return hash.digest('hex');
}

const DATES_IN_PATHS = [
  /year=(\d{4})\/month=(\d\d?)\/day=(\d\d?)/g,
  /(?<!\d)(\d{4})[-_/.](\d\d)[-_/.](\d\d)(?!\d)/g,
  /(?<!\d)((?:19|20)\d\d)(\d\d)(\d\d)(?:\d{4}|\d{6})?(?!\d)/g,
];

export function snapshotDateOf(key: string): string {
  const found = DATES_IN_PATHS.flatMap((pattern) => [...key.matchAll(pattern)])
    .map(
      ([, year, month = '', day = '']) =>
        `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}`,
    )
    .filter((date) => new Date(date).toJSON()?.startsWith(date));
  const dates = [...new Set(found)];
  if (dates.length === 1) return dates[0] as string;
  const problem = dates.length === 0 ? 'no date' : `the dates ${dates.join(' and ')}`;
  throw new PermanentError(`The path of the snapshot ${key} holds ${problem}.`, {
    suggestion: 'Name it with one, like 2026-01-31, 2026/01/31 or 20260131, or narrow files.',
  });
}
