import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { PermanentError } from '../../../pipeline/errors.ts';
import { PRIVATE_FOLDER } from '../../lake/table-state.ts';
import {
  type ObjectStore,
  PARALLEL_TRANSFERS,
  type StoredObject,
} from '../../store/object-store.ts';
import { fromStoredJson, toStoredJson } from '../../store/stored-json.ts';

/** A landing file that a table has consumed. The key and hash identify it; the rest spares a rehash. */
export interface ConsumedFile extends StoredObject {
  readonly sha256: string;
  /** Set when it gave no rows: it was unreadable, or the user left it out. */
  readonly setAside?: boolean;
}

// Each commit adds a part, and at this many they are folded into one.
const MAX_PARTS = 16;

/** The files that a table has consumed, kept as a short chain of immutable lists. */
export class Manifest {
  private constructor(
    private readonly store: ObjectStore,
    private readonly parts: readonly string[],
    /** The latest content of each key. */
    readonly files: ReadonlyMap<string, ConsumedFile>,
  ) {}

  static async read(store: ObjectStore, parts: readonly string[] = []): Promise<Manifest> {
    const readPart = async (key: string): Promise<ConsumedFile[]> => {
      const bytes = await store.get(key);
      if (bytes) return fromStoredJson<{ files: ConsumedFile[] }>(bytes.toString(), key).files;
      throw new PermanentError(`${store.locate(key)}, which lists consumed files, is missing.`, {
        suggestion: 'Restore it from a backup, or move the table away and run again.',
      });
    };
    const lists = await pMap(parts, readPart, { concurrency: PARALLEL_TRANSFERS });
    return new Manifest(store, parts, new Map(lists.flat().map((file) => [file.key, file])));
  }

  /** Stores more entries, and returns the chain that includes them. */
  async extend(added: readonly ConsumedFile[]): Promise<readonly string[]> {
    if (added.length === 0) return this.parts;
    const fold = this.parts.length >= MAX_PARTS;
    const files = fold
      ? [...new Map([...this.files.values(), ...added].map((f) => [f.key, f])).values()]
      : added;
    const key = `${PRIVATE_FOLDER}consumed/${randomUUID()}.json`;
    await this.store.put(key, toStoredJson({ files }));
    return fold ? [key] : [...this.parts, key];
  }
}
