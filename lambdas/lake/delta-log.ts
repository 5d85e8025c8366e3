import pMap from 'p-map';
import { PermanentError } from '../../pipeline/errors.ts';
import { claim, type ObjectStore, PARALLEL_TRANSFERS } from '../store/object-store.ts';
import { decodeCheckpoint, encodeCheckpoint } from './checkpoint.ts';
import { type Action, PROTOCOL } from './delta-actions.ts';
import { NO_TABLE, replay, type Snapshot, toActions } from './snapshot.ts';

export const LOG_FOLDER = '_delta_log/';
const LAST_CHECKPOINT = `${LOG_FOLDER}_last_checkpoint`;
const COMMITS_PER_CHECKPOINT = 10;
const LOG_FILE = /^_delta_log\/(\d{20})\.(json|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet)$/;

interface Listing {
  readonly latest: number;
  /** By version, in rising order, the keys of each complete checkpoint. Spark splits a large one. */
  readonly checkpoints: ReadonlyMap<number, readonly string[]>;
}

const stem = (version: number): string => LOG_FOLDER + String(version).padStart(20, '0');

/** The `_delta_log` of the table at the root of a store. */
export class DeltaLog {
  /** The entries that have been read, which spares `findEntry` a second read. */
  private readonly known = new Map<number, Action[]>();
  /** The actions to read from a checkpoint. @default all */
  protected readonly checkpointed: readonly (keyof Action)[] | undefined = undefined;

  constructor(protected readonly store: ObjectStore) {}

  /** Reads the latest version, or an earlier one. */
  async snapshot(version?: number): Promise<Snapshot> {
    const { latest, checkpoints } = await this.listRecent(version);
    const target = version ?? latest;
    const checkpoint = [...checkpoints.keys()].findLast((candidate) => candidate <= target) ?? -1;

    const [base, entries] = await Promise.all([
      checkpoint < 0 ? [] : this.readCheckpoint(checkpoint, checkpoints.get(checkpoint) ?? []),
      this.entries(checkpoint, target),
    ]);
    for (const [index, entry] of entries.entries()) this.known.set(checkpoint + 1 + index, entry);
    const snapshot = replay(NO_TABLE, [...base, ...entries.flat()], target);
    this.requireReadable(snapshot);
    return snapshot;
  }

  /** -1 before the first commit. */
  async latestVersion(): Promise<number> {
    return (await this.listRecent()).latest;
  }

  async entry(version: number): Promise<Action[]> {
    return parseEntry(await this.read(`${stem(version)}.json`));
  }

  /** The entries that lead from one version to a later one. */
  entries(after: number, through: number): Promise<Action[][]> {
    return forVersions(after, through, (version) => this.entry(version));
  }

  /** The same, with undefined for each entry that is gone. */
  findEntries(after: number, through: number): Promise<(Action[] | undefined)[]> {
    return forVersions(after, through, (version) => this.findEntry(version));
  }

  /** Undefined if there is no such entry. */
  async findEntry(version: number): Promise<Action[] | undefined> {
    if (!this.known.has(version)) {
      const bytes = await this.store.get(`${stem(version)}.json`);
      if (bytes) this.known.set(version, parseEntry(bytes));
    }
    return this.known.get(version);
  }

  /** The version that stood at a time, or -1 if the table is younger. */
  async versionAt(time: Date, latest: number): Promise<number> {
    let [low, high] = [-1, latest];
    while (low < high) {
      const middle = Math.ceil((low + high) / 2);
      if (timeOf(await this.entry(middle)) <= time.getTime()) low = middle;
      else high = middle - 1;
    }
    return low;
  }

  /** Publishes the version after a snapshot, unless another writer has. */
  async append(base: Snapshot, actions: readonly Action[]): Promise<Snapshot | 'conflict'> {
    this.requireProtocol(base, 'minWriterVersion');
    const version = base.version + 1;
    const body = actions.map((action) => `${JSON.stringify(action)}\n`).join('');
    if (!(await claim(this.store, `${stem(version)}.json`, body))) return 'conflict';

    const snapshot = replay(base, actions, version);
    if (version > 0 && version % COMMITS_PER_CHECKPOINT === 0) {
      // The commit stands either way: without this checkpoint readers replay ten more entries.
      await this.writeCheckpoint(snapshot).catch((error: unknown) => {
        console.warn(`Could not checkpoint ${this.store.locate(stem(version))}: ${error}`);
      });
    }
    return snapshot;
  }

  protected requireReadable(snapshot: Snapshot): void {
    this.requireProtocol(snapshot, 'minReaderVersion');
  }

  /** Falls back on the entries, as delta-rs 1.5 writes an unreadable checkpoint after it compacts a null partition. */
  private async readCheckpoint(version: number, keys: readonly string[]): Promise<Action[]> {
    const parts = await pMap(keys, (key) => this.read(key), { concurrency: PARALLEL_TRANSFERS });
    const decoded = Promise.all(parts.map((bytes) => decodeCheckpoint(bytes, this.checkpointed)));
    return decoded
      .then((actions) => actions.flat())
      .catch(async () => [
        ...(version > 0 ? toActions(await this.snapshot(version - 1)) : []),
        ...(await this.entry(version)),
      ]);
  }

  private async writeCheckpoint(snapshot: Snapshot): Promise<void> {
    const actions = toActions(snapshot);
    const { version } = snapshot;
    await this.store.create(`${stem(version)}.checkpoint.parquet`, await encodeCheckpoint(actions));
    await this.store.put(LAST_CHECKPOINT, JSON.stringify({ version, size: actions.length }));
  }

  /** Lists from the latest checkpoint, so that a long log is listed whole only if the hint is no use. */
  private async listRecent(wanted: number = Infinity): Promise<Listing> {
    const hinted = parseHint(await this.store.get(LAST_CHECKPOINT));
    if (hinted === undefined || hinted > wanted) return this.listFrom();
    const listing = await this.listFrom(hinted);
    return listing.checkpoints.has(hinted) ? listing : this.listFrom();
  }

  private async listFrom(version?: number): Promise<Listing> {
    const objects = await this.store.list(LOG_FOLDER, version ? stem(version) : undefined);
    let latest = -1;
    const checkpoints = new Map<number, string[]>();
    const partsSeen = new Map<string, string[]>();
    for (const { key } of objects) {
      const [, number, kind, parts = '1'] = LOG_FILE.exec(key) ?? [];
      if (!number) continue;
      latest = Number(number);
      if (kind === 'json') continue;
      const keys = [...(partsSeen.get(`${number}.${parts}`) ?? []), key];
      partsSeen.set(`${number}.${parts}`, keys);
      if (keys.length === Number(parts)) checkpoints.set(latest, keys);
    }
    return { latest, checkpoints };
  }

  private async read(key: string): Promise<Buffer> {
    const bytes = await this.store.get(key);
    if (bytes) return bytes;
    throw this.missing(key);
  }

  protected missing(key: string): Error {
    return new PermanentError(`The log entry ${this.store.locate(key)} is missing.`, {
      suggestion: 'steplake never deletes these; restore it from a backup.',
    });
  }

  private requireProtocol({ protocol = PROTOCOL }: Snapshot, role: keyof typeof PROTOCOL): void {
    if (protocol[role] <= PROTOCOL[role]) return;
    throw new PermanentError(
      `Another tool raised ${role} of ${this.store.locate('')} to ${protocol[role]}, and steplake supports ${PROTOCOL[role]}.`,
      { suggestion: 'Drop the table feature that needs it, or move the table away and run again.' },
    );
  }
}

function forVersions<Entry>(
  after: number,
  through: number,
  read: (version: number) => Promise<Entry>,
): Promise<Entry[]> {
  const versions = Array.from({ length: through - after }, (_, index) => after + 1 + index);
  return pMap(versions, read, { concurrency: PARALLEL_TRANSFERS });
}

/** The hint is optional, and another tool may have left it empty or half written. */
function parseHint(bytes: Buffer | undefined): number | undefined {
  try {
    const { version } = JSON.parse(String(bytes)) as { version: number };
    return Number.isSafeInteger(version) ? version : undefined;
  } catch {
    return undefined;
  }
}

function parseEntry(bytes: Buffer): Action[] {
  const lines = bytes.toString().split('\n');
  return lines.filter((line) => line.trim()).map((line) => JSON.parse(line) as Action);
}

export function timeOf(entry: readonly Action[]): number {
  return entry.find((action) => action.commitInfo)?.commitInfo?.timestamp ?? 0;
}
