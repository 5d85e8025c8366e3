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
  /** The commit that first took this content. From format 1 it is only a negative rank. */
  readonly seq: number;
  /** Set when the table still holds rows of content that this one replaced. */
  readonly keptEarlierRows?: boolean;
}

// Each commit adds a part, and at this many the recent ones are folded into one.
const MAX_PARTS = 16;
// A fold leaves a part alone if it is this many times as long as all later ones together.
const FOLD_RATIO = 4;

/** The files that a table has consumed, kept as a short chain of immutable lists. */
export class Manifest {
  private constructor(
    private readonly store: ObjectStore,
    private readonly parts: readonly string[],
    private readonly lists: readonly (readonly ConsumedFile[])[],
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
    const complete = withFormat2Fields(lists);
    return new Manifest(store, parts, complete, byKey(complete.flat()));
  }

  /** Stores more entries, and returns the chain that includes them. */
  async extend(added: readonly ConsumedFile[]): Promise<readonly string[]> {
    if (added.length === 0) return this.parts;
    const kept = this.parts.length < MAX_PARTS ? this.parts.length : longPartsIn(this.lists);
    const files = [...byKey([...this.lists.slice(kept).flat(), ...added]).values()];
    const key = `${PRIVATE_FOLDER}consumed/${randomUUID()}.json`;
    await this.store.put(key, toStoredJson({ files }));
    return [...this.parts.slice(0, kept), key];
  }
}

function byKey(files: readonly ConsumedFile[]): Map<string, ConsumedFile> {
  return new Map(files.map((file) => [file.key, file]));
}

/** How many of the oldest parts are too long to be worth rewriting in a fold. */
function longPartsIn(lists: readonly (readonly ConsumedFile[])[]): number {
  const lengthAfter = (index: number): number =>
    lists.slice(index + 1).reduce((sum, { length }) => sum + length, 1);
  const firstShort = lists.findIndex(
    ({ length }, index) => length < FOLD_RATIO * lengthAfter(index),
  );
  return Math.max(0, firstShort);
}

/** Format 1 recorded neither `seq` nor `keptEarlierRows`, so they are worked out from the chain. */
function withFormat2Fields(lists: readonly ConsumedFile[][]): readonly ConsumedFile[][] {
  if (lists.every(([first]) => first?.seq !== undefined)) return lists;
  const latest = new Map<string, ConsumedFile>();
  const completed = (file: ConsumedFile, part: number): ConsumedFile => {
    const earlier = latest.get(file.key);
    if (file.seq !== undefined) return file;
    if (earlier?.sha256 === file.sha256) return { ...earlier, ...file };
    const keptEarlierRows = (earlier && !earlier.setAside) || undefined;
    return { ...file, seq: part - MAX_PARTS, keptEarlierRows };
  };
  return lists.map((list, part) => {
    const files = list.map((file) => completed(file, part));
    for (const file of files) latest.set(file.key, file);
    return files;
  });
}
