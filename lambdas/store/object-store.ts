export interface StoredObject {
  readonly key: string;
  readonly size: number;
  /** Changes whenever the content may have. It is not a hash of the content. */
  readonly etag: string;
}

export interface ListedObject extends StoredObject {
  /** In milliseconds. On S3 it is when an upload began, so only maintenance may rely on it. */
  readonly modifiedAt: number;
}

/** The operations that steplake needs from S3. On a laptop, a folder provides them. */
export interface ObjectStore {
  /** Where a key lives, as a path or an `s3://` URL. */
  locate(key: string): string;
  /** The objects under a prefix, at any depth, in the byte order of their keys. */
  list(prefix: string, startAfter?: string): Promise<ListedObject[]>;
  /** The names of the folders right under a prefix that ends with a slash. */
  folders(prefix: string): Promise<string[]>;
  get(key: string): Promise<Buffer | undefined>;
  /** The bytes of an immutable object from `start` up to, but not including, `end`. */
  getRange(key: string, start: number, end: number): Promise<Buffer>;
  /** Streams an object, and fails if it is no longer the one that was listed. */
  open(object: StoredObject): Promise<AsyncIterable<Buffer>>;
  /** Writes the object only if the key is free, all at once or not at all. */
  create(key: string, body: string | Uint8Array): Promise<'created' | 'exists'>;
  put(key: string, body: string | Uint8Array): Promise<void>;
  /** Stores a local file, which must not be changed afterwards. */
  upload(key: string, path: string): Promise<void>;
  /** Makes an object available as a local file, which must not be changed. */
  download(key: string, path: string): Promise<void>;
  /** Copies an immutable object without fetching it. The copy appears whole or not at all. */
  copy(from: string, to: string): Promise<void>;
  delete(keys: readonly string[]): Promise<void>;
  /** Deletes all under a prefix that is empty or ends with a slash. */
  deleteFolder(prefix: string): Promise<void>;
}

/** How many objects move at once. It stays below the SDK's 50 sockets, with four parts of each. */
export const PARALLEL_TRANSFERS = 8;

export function compareKeys(a: string, b: string): number {
  // Below the surrogates, JavaScript's own order is that of the bytes.
  if (!/[\ud800-\uffff]/.test(a) && !/[\ud800-\uffff]/.test(b)) return a < b ? -1 : Number(a > b);
  return Buffer.compare(Buffer.from(a), Buffer.from(b));
}

/**
 * Like `create`, for a body that no other writer would produce. When a reply is lost the SDK
 * sends the request again, and that finds the key taken by its own first try.
 */
export async function claim(store: ObjectStore, key: string, body: string): Promise<boolean> {
  if ((await store.create(key, body)) === 'created') return true;
  return (await store.get(key))?.toString() === body;
}

export function isMissingObject(error: unknown): boolean {
  const { name, code } = Object(error) as NodeJS.ErrnoException;
  return name === 'NoSuchKey' || code === 'ENOENT';
}
