import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { PermanentError, PipelineExecutionError } from '../../pipeline/errors.ts';
import { type EntityKey, SEQ, tableName } from '../../pipeline/names.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { withColumnNotes } from './column-notes.ts';
import {
  type Action,
  type DataFile,
  fromSchemaString,
  type Metadata,
  PROTOCOL,
  toSchemaString,
} from './delta-actions.ts';
import { DeltaLog } from './delta-log.ts';
import { type Descriptions, withDescriptions } from './descriptions.ts';
import { afterExternalChange, findExternalChange } from './external-changes.ts';
import { copyJobFiles, withCopiedJobFiles } from './job-files.ts';
import type { ListPart } from './long-lists.ts';
import { stateWithoutSensitiveBounds, withoutSensitiveBounds } from './sensitive-bounds.ts';
import { isSameSensitivity } from './sensitivity.ts';
import type { Snapshot } from './snapshot.ts';
import { StateFiles, stateNamedBy } from './state-files.ts';
import { TableFolders } from './table-folders.ts';
import { requireAppendOnlyKept } from './table-properties.ts';
import {
  type Content,
  type DeltaContent,
  type Described,
  type LogVersion,
  NO_STATE,
  type Position,
  type Sensitivity,
  type StoredFormat,
  type TableState,
} from './table-state.ts';

export interface Change {
  /** Shown in the table's history. */
  readonly operation: string;
  readonly details?: Readonly<Record<string, unknown>>;
  /** What readers see from this commit on. Without it they see no change. */
  readonly publish?: Content;
  /** Set when the rows are the same and only their files differ, so readers need not read them again. */
  readonly rearranged?: boolean;
  /** The greatest `_seq` among rows that come from another table. Later commits count on from it. */
  readonly afterSeq?: number;
  /** Takes the place of the descriptions that earlier commits gave. */
  readonly descriptions?: Descriptions;
  readonly state?: Partial<
    Omit<TableState, 'seq' | 'committedAt' | 'version' | 'content' | 'described'>
  >;
}

// Delta requires a schema in the first commit, which may come before there is anything to publish.
const PLACEHOLDER: DeltaContent = {
  columns: [{ name: SEQ, type: 'long' }],
  partitionBy: [],
  files: [],
};

const MAX_COMMIT_TRIES = 20;

/** One version of an entity's table: its Delta snapshot, and the state file that this names. */
export class Table {
  private constructor(
    /** Reads and writes a data file by its key, and any key that begins with `PRIVATE_FOLDER`. */
    readonly store: TableFolders,
    readonly snapshot: Snapshot,
    readonly state: TableState,
    private readonly parts: readonly ListPart[],
    /** Whether another tool has changed the rows since steplake's last commit. `position` has then moved. */
    readonly changedExternally: boolean = false,
    /** Whether `state.sensitive` has yet to be committed. */
    readonly hasNewSensitivity: boolean = false,
  ) {}

  /**
   * A table that does not exist yet is opened in format 1, which every subscriber can read. The
   * worker knows the subscribers, and moves it to format 2 before its first commit.
   */
  static open(lake: ObjectStore, key: EntityKey): Promise<Table> {
    return Table.load(new TableFolders(lake, key, 1));
  }

  private static async load(folders: TableFolders, version?: number): Promise<Table> {
    const log = new DeltaLog(folders);
    const snapshot = await log.snapshot(version);
    if (snapshot.version < 0) return new Table(folders, snapshot, NO_STATE, []);
    const named = stateNamedBy(snapshot.transactions.values());
    if (!named) {
      throw new PermanentError(`${folders.locate('')} holds a table that steplake did not write.`, {
        suggestion: 'Move it away, or rename the entity.',
      });
    }

    // An old version of a migrated table is read from the copies that the migration made.
    const readsCopies = version !== undefined && folders.format > named.format;
    const store = readsCopies ? folders : folders.inFormat(named.format);
    const stored = await new StateFiles(store).read(named.id);
    if ('missing' in stored) {
      // Maintenance may have just replaced this version and removed its state.
      if (version === undefined && (await log.snapshot()).version > snapshot.version)
        return Table.load(folders);
      throw new PermanentError(
        `${store.locate(stored.missing)}, the state of ${tableName(store.table)}, is missing.`,
        { suggestion: 'Restore it from a backup, or move the table away and run again.' },
      );
    }

    const written = readsCopies ? withCopiedJobFiles(stored.state) : stored.state;
    const change = await findExternalChange(log, written, snapshot.version);
    const state = change ? afterExternalChange(written, change) : written;
    return new Table(store, snapshot, state, stored.parts, change !== undefined);
  }

  get key(): EntityKey {
    return this.store.table;
  }

  get format(): StoredFormat {
    return this.store.format;
  }

  /** For `migrate`, once it has copied the private files. The next commit is in format 2. */
  inFormat2(): Table {
    const state = withCopiedJobFiles(this.state);
    return new Table(this.store.inFormat(2), this.snapshot, state, [], this.changedExternally);
  }

  /** The same version, with the sensitive columns that its next commit will store. */
  withSensitivity(sensitive: Sensitivity | undefined): Table {
    if (isSameSensitivity(sensitive, this.state.sensitive)) return this;
    // The shared parts of its lists may hold bounds that must go, so the commit writes new ones.
    const state = { ...this.state, sensitive };
    return new Table(this.store, this.snapshot, state, [], this.changedExternally, true);
  }

  latest(): Promise<Table> {
    return Table.load(this.store);
  }

  /** Whether any writer has committed since this version. */
  async hasMoved(): Promise<boolean> {
    return (await this.latest()).snapshot.version > this.snapshot.version;
  }

  /** Whether an earlier version's files are all still there. */
  retains(version: number): boolean {
    return version < 0 || version >= (this.state.retainedFrom ?? -1);
  }

  async at(version: number): Promise<Table> {
    if (this.retains(version)) return Table.load(this.store, version);
    throw new PermanentError(
      `Version ${version} of ${tableName(this.key)} is past its retention.`,
      {
        suggestion: `The oldest that steplake maintain has kept is ${this.state.retainedFrom}.`,
      },
    );
  }

  /** What readers see. It is undefined until the first publish. */
  get content(): Content | undefined {
    const { metadata, files } = this.snapshot;
    if (!metadata || !this.state.content) return undefined;
    return {
      ...this.state.content,
      columns: fromSchemaString(metadata.schemaString),
      partitionBy: metadata.partitionColumns ?? [],
      files: [...files.values()],
    };
  }

  get position(): Position | undefined {
    const { metadata } = this.snapshot;
    return metadata && positionOf(this.state, metadata.id);
  }

  get logVersion(): LogVersion | undefined {
    const { metadata, version } = this.snapshot;
    return metadata && { log: metadata.id, version };
  }

  get stateId(): number | undefined {
    return stateNamedBy(this.snapshot.transactions.values())?.id;
  }

  get nextSeq(): number {
    return this.state.seq + 1;
  }

  /**
   * Publishes rows, quarantine and consumed inputs with one put-if-absent of the next log entry.
   * After a conflict, read the table again and redo the work: it may no longer be wanted.
   */
  async commit(change: Change): Promise<Table | 'conflict'> {
    if (change.publish && !change.rearranged) this.requireMayPublish(change.publish.files);
    const timestamp = Math.max(Date.now(), Date.parse(this.state.committedAt) + 1);
    const { metadata, described } = this.metadataAfter(change);
    const state = stateWithoutSensitiveBounds({
      ...(await this.stateAfter(change, timestamp)),
      described,
    });
    const { transactions, parts } = await new StateFiles(this.store).write(state, {
      snapshot: this.snapshot,
      parts: this.parts,
    });
    const { operation, details } = change;
    const snapshot = await new DeltaLog(this.store).append(this.snapshot, [
      { commitInfo: { timestamp, operation, engineInfo: 'steplake', steplake: details } },
      ...(this.snapshot.metadata ? [] : [{ protocol: PROTOCOL }]),
      ...(isDeepStrictEqual(metadata, this.snapshot.metadata) ? [] : [{ metaData: metadata }]),
      ...this.fileActions(change, state.sensitive, timestamp),
      ...transactions.map((txn) => ({ txn })),
    ]);
    return snapshot === 'conflict' ? snapshot : new Table(this.store, snapshot, state, parts);
  }

  /** Whether a commit of these descriptions would change nothing for a reader or a dependant. */
  has(descriptions: Descriptions): boolean {
    const { metadata, described } = this.metadataAfter({ descriptions });
    return (
      isDeepStrictEqual(metadata, this.snapshot.metadata) &&
      described?.table === this.state.described?.table &&
      described?.columns === this.state.described?.columns
    );
  }

  /** Refuses files that would change or remove the rows of an append-only table. */
  requireMayPublish(files: readonly DataFile[]): void {
    requireAppendOnlyKept(this.key, this.snapshot.metadata, this.snapshot.files.values(), files);
  }

  /** Runs work against the latest version, again and again until its commit meets no conflict. */
  async untilCommitted<Result>(
    work: (table: Table) => Promise<Result | 'conflict'>,
  ): Promise<Result> {
    for (let tries = 1; tries <= MAX_COMMIT_TRIES; tries++) {
      const result = await work(tries === 1 ? this : await this.latest());
      if (result !== 'conflict') return result;
    }
    throw new PipelineExecutionError(
      `Other writers beat ${MAX_COMMIT_TRIES} commits in a row to ${tableName(this.key)}.`,
      { suggestion: 'Look for another program that keeps writing to it.' },
    );
  }

  private async stateAfter(change: Change, timestamp: number): Promise<TableState> {
    const state: TableState = {
      ...this.state,
      ...(change.publish && { content: privatePart(change.publish) }),
      // A draft was built beside the old rows, and would undo this change to them.
      ...(change.publish && !change.rearranged && { draft: undefined }),
      previous: this.stateId,
      ...change.state,
      seq: Math.max(this.state.seq, change.afterSeq ?? 0) + 1,
      committedAt: new Date(timestamp).toISOString(),
    };
    // Format 1 gets no version, because an older release would carry it unchanged into later states.
    if (this.format === 1) return state;
    await copyJobFiles(this.store, state);
    return { ...withCopiedJobFiles(state), version: this.snapshot.version + 1 };
  }

  private metadataAfter({ publish, descriptions }: Pick<Change, 'publish' | 'descriptions'>): {
    metadata: Metadata;
    described: Described | undefined;
  } {
    const metadata = this.metadataWith(publish);
    const { described } = this.state;
    if (descriptions) return withDescriptions(metadata, described, descriptions);
    // A restore or a replay can bring columns, which the next run must then describe.
    const holds = !described || metadata === this.snapshot.metadata;
    return { metadata, described: holds ? described : { ...described, basis: undefined } };
  }

  private metadataWith(publish: DeltaContent | undefined): Metadata {
    const current = this.snapshot.metadata;
    if (current && !publish) return current;
    const { columns, partitionBy } = publish ?? PLACEHOLDER;
    const shape = { schemaString: toSchemaString(columns), partitionColumns: partitionBy };
    if (!current) return { ...newMetadata(), ...shape };

    const unchanged =
      toSchemaString(fromSchemaString(current.schemaString)) === shape.schemaString &&
      String(current.partitionColumns ?? []) === String(partitionBy);
    if (unchanged) return current;
    const schemaString = withColumnNotes(shape.schemaString, current.schemaString);
    return { ...current, ...shape, schemaString };
  }

  private fileActions(
    { publish, rearranged }: Change,
    sensitive: Sensitivity | undefined,
    timestamp: number,
  ): Action[] {
    const content = publish ?? (sensitive && this.content);
    if (!content) return [];
    const { files, columns } = content;
    const dataChange = !rearranged;
    const kept = new Set(files.map(({ path }) => path));
    const removed = [...this.snapshot.files.keys()].filter((path) => !kept.has(path));
    const added = files.flatMap((file) => {
      const stored = this.snapshot.files.get(file.path);
      const entry = withoutSensitiveBounds(stored ?? file, sensitive, columns);
      // A file that is added again with fewer statistics keeps them out of later checkpoints.
      return entry === stored ? [] : { ...entry, dataChange: dataChange && !stored };
    });
    return [
      ...removed.map((path) => ({ remove: { path, deletionTimestamp: timestamp, dataChange } })),
      ...added.map((add) => ({ add })),
    ];
  }
}

/** `deltaId` is the id in the log's metadata. */
export function positionOf(
  { content, inherited }: TableState,
  deltaId: string,
): Position | undefined {
  if (!content) return undefined;
  return {
    tableId: inherited?.tableId ?? deltaId,
    generation: content.generation,
    seq: content.dataSeq,
  };
}

function privatePart(content: Content): TableState['content'] {
  const { columns: _columns, partitionBy: _partitionBy, files: _files, ...rest } = content;
  return rest;
}

function newMetadata(): Omit<Metadata, 'schemaString' | 'partitionColumns'> {
  return {
    id: randomUUID(),
    format: { provider: 'parquet', options: {} },
    // If an entry were deleted, a stalled writer could create it again and think it had committed.
    configuration: { 'delta.enableExpiredLogCleanup': 'false' },
    createdTime: Date.now(),
  };
}
