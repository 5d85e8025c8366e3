import { createHash } from 'node:crypto';
import picomatch from 'picomatch';
import { LOG_FOLDER } from '../../lake/delta-log.ts';
import type { ObjectStore, StoredObject } from '../../store/object-store.ts';
import type { LandedFile } from './landed-file.ts';

// What editors, spreadsheets and Spark leave beside the real files.
const LITTER = /(^|\/)(~\$[^/]*|_SUCCESS|Thumbs\.db|desktop\.ini)$|(^|\/)__MACOSX\//;

export function isLitter(key: string): boolean {
  return LITTER.test(key);
}

export interface Listing {
  /** In key order. */
  readonly files: StoredObject[];
  /** The folders that hold a Delta log. Each is empty or ends with a slash. */
  readonly tableFolders: ReadonlySet<string>;
}

/** The landing files that a glob matches, whatever the case of their names. */
export async function listLanding(
  landing: ObjectStore,
  glob: string,
  startAfter?: string,
): Promise<Listing> {
  const matches = picomatch(glob.normalize(), { nocase: true });
  const objects = await landing.list(prefixOf(glob), startAfter);
  // A Delta log is no data, unless the glob asks for it by name.
  const isLog = (key: string): boolean => key.includes(LOG_FOLDER) && !glob.includes(LOG_FOLDER);
  const logs = objects.filter(({ key }) => isLog(key));
  return {
    files: objects
      .filter(
        ({ key }) => (key === glob || matches(key.normalize())) && !isLitter(key) && !isLog(key),
      )
      .map(({ key, size, etag }) => ({ key, size, etag })),
    tableFolders: new Set(logs.map(({ key }) => key.slice(0, key.indexOf(LOG_FOLDER)))),
  };
}

/** All of a glob that comes before its first wildcard's folder. */
export function prefixOf(glob: string): string {
  const { base, isGlob } = picomatch.scan(glob, { unescape: true });
  return isGlob && base ? `${base}/` : base;
}

/** A landing file that is hashed as it is read, so that the hash is of the very bytes that were loaded. */
export class HashedFile implements LandedFile {
  readonly key: string;
  private digest: string | undefined;

  constructor(
    private readonly landing: ObjectStore,
    readonly object: StoredObject,
  ) {
    this.key = object.key;
  }

  async *open(): AsyncIterable<Buffer> {
    const hash = createHash('sha256');
    for await (const chunk of await this.landing.open(this.object)) {
      hash.update(chunk);
      yield chunk;
    }
    this.digest = hash.digest('hex');
  }

  /** It reads the file, unless that has been done to the end. */
  async sha256(): Promise<string> {
    if (!this.digest) for await (const _chunk of this.open());
    return this.digest as string;
  }
}

export function hashFile(landing: ObjectStore, file: StoredObject): Promise<string> {
  return new HashedFile(landing, file).sha256();
}
