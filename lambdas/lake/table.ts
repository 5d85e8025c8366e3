import { randomInt, randomUUID } from 'node:crypto';
import { PermanentError, PipelineExecutionError } from '../../pipeline/errors.ts';
import { type EntityKey, SEQ, tableName } from '../../pipeline/names.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { fromStoredJson, toStoredJson } from '../store/stored-json.ts';
import { subfolder } from '../store/subfolder.ts';
import {
  type Action,
  fromSchemaString,
  type Metadata,
  PROTOCOL,
  toSchemaString,
} from './delta-actions.ts';
import { DeltaLog } from './delta-log.ts';
import type { Snapshot } from './snapshot.ts';
import {
  type Content,
  type DeltaContent,
  NO_STATE,
  type Position,
  STATE_APP_ID,
  stateKey,
  type TableState,
} from './table-state.ts';

export interface Change {
  /** Shown in the table's history. */
  readonly operation: string;
  readonly details?: Readonly<Record<string, unknown>>;
  /** What readers see from this commit on. Without it they see no change. */
  readonly publish?: Content;
  /** The same rows in other files, which streaming readers need not read again. */
  readonly rearranged?: boolean;
  /** The greatest `_seq` among rows that come from another table. Later commits count on from it. */
  readonly afterSeq?: number;
  readonly state?: Partial<Omit<TableState, 'seq' | 'committedAt' | 'content'>>;
}

// Delta wants a schema in the first commit, which may come before there is anything to publish.
const PLACEHOLDER: DeltaContent = {
  columns: [{ name: SEQ, type: 'long' }],
  partitionBy: [],
  files: [],
};

const STATE_IDS_PER_SEQ = 1_000_000;
const MAX_COMMIT_TRIES = 20;

/** One version of an entity's table: its Delta snapshot, and the state file that this names. */
export class Table {
  private constructor(
    readonly key: EntityKey,
    /** Rooted at the table's folder. */
    readonly store: ObjectStore,
    readonly snapshot: Snapshot,
    readonly state: TableState,
  ) {}

  static open(lake: ObjectStore, key: EntityKey): Promise<Table> {
    return Table.load(key, subfolder(lake, folderOf(key)));
  }

  private static async load(key: EntityKey, store: ObjectStore, version?: number): Promise<Table> {
    const snapshot = await new DeltaLog(store).snapshot(version);
    const id = snapshot.transactions.get(STATE_APP_ID)?.version;
    if (id === undefined && snapshot.version >= 0) {
      throw new PermanentError(`${store.locate('')} holds a table that steplake did not write.`, {
        suggestion: 'Move it away, or rename the entity.',
      });
    }
    const state = id === undefined ? NO_STATE : await readState(store, id);
    if (state) return new Table(key, store, snapshot, state);
    // Maintenance has just replaced this version and removed its state.
    const newer =
      version === undefined && (await new DeltaLog(store).snapshot()).version > snapshot.version;
    if (newer) return Table.load(key, store);
    throw new PermanentError(
      `${store.locate(stateKey(id as number))}, the state of ${tableName(key)}, is missing.`,
      {
        suggestion: 'Restore it from a backup, or move the table away and run again.',
      },
    );
  }

  latest(): Promise<Table> {
    return Table.load(this.key, this.store);
  }

  /** Whether an earlier version's files are all still there. */
  retains(version: number): boolean {
    return version < 0 || version >= (this.state.retainedFrom ?? -1);
  }

  async at(version: number): Promise<Table> {
    if (this.retains(version)) return Table.load(this.key, this.store, version);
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
    const { content } = this.state;
    if (!metadata || !content) return undefined;
    return {
      tableId: this.state.inherited?.tableId ?? metadata.id,
      generation: content.generation,
      seq: content.dataSeq,
    };
  }

  get stateId(): number | undefined {
    return this.snapshot.transactions.get(STATE_APP_ID)?.version;
  }

  get nextSeq(): number {
    return this.state.seq + 1;
  }

  /**
   * Publishes rows, quarantine and consumed inputs with one put-if-absent of the next log entry.
   * After a conflict, read the table again and redo the work: it may no longer be wanted.
   */
  async commit(change: Change): Promise<Table | 'conflict'> {
    const timestamp = Math.max(Date.now(), Date.parse(this.state.committedAt) + 1);
    const state: TableState = {
      ...this.state,
      // A draft was built beside the old rows, and would undo this change to them.
      ...(change.publish && { content: privatePart(change.publish) }),
      ...(change.publish && !change.rearranged && { draft: undefined }),
      previous: this.stateId,
      ...change.state,
      seq: Math.max(this.state.seq, change.afterSeq ?? 0) + 1,
      committedAt: new Date(timestamp).toISOString(),
    };
    const { operation, details } = change;
    const snapshot = await new DeltaLog(this.store).append(this.snapshot, [
      { commitInfo: { timestamp, operation, engineInfo: 'steplake', steplake: details } },
      ...this.schemaActions(change.publish),
      ...(change.publish ? this.fileActions(change.publish, !change.rearranged, timestamp) : []),
      { txn: { appId: STATE_APP_ID, version: await this.writeState(state) } },
    ]);
    return snapshot === 'conflict' ? snapshot : new Table(this.key, this.store, snapshot, state);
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

  /** Racing writers share a sequence number, so the id adds a random part that each claims. */
  private async writeState(state: TableState): Promise<number> {
    for (;;) {
      const id = state.seq * STATE_IDS_PER_SEQ + randomInt(STATE_IDS_PER_SEQ);
      if ((await this.store.create(stateKey(id), toStoredJson(state))) === 'created') return id;
    }
  }

  private schemaActions(publish: DeltaContent | undefined): Action[] {
    const current = this.snapshot.metadata;
    if (current && !publish) return [];
    const { columns, partitionBy } = publish ?? PLACEHOLDER;
    const shape = { schemaString: toSchemaString(columns), partitionColumns: partitionBy };
    if (!current) return [{ protocol: PROTOCOL }, { metaData: { ...newMetadata(), ...shape } }];

    const unchanged =
      toSchemaString(fromSchemaString(current.schemaString)) === shape.schemaString &&
      String(current.partitionColumns ?? []) === String(partitionBy);
    return unchanged ? [] : [{ metaData: { ...current, ...shape } }];
  }

  private fileActions({ files }: DeltaContent, dataChange: boolean, timestamp: number): Action[] {
    const kept = new Set(files.map(({ path }) => path));
    const removed = [...this.snapshot.files.keys()].filter((path) => !kept.has(path));
    const added = files.filter(({ path }) => !this.snapshot.files.has(path));
    return [
      ...removed.map((path) => ({ remove: { path, deletionTimestamp: timestamp, dataChange } })),
      ...added.map((file) => ({ add: { ...file, dataChange } })),
    ];
  }
}

export function folderOf(key: EntityKey): string {
  return key.replace(':', '/');
}

/** Undefined once maintenance has removed it. */
export async function readState(store: ObjectStore, id: number): Promise<TableState | undefined> {
  const bytes = await store.get(stateKey(id));
  return bytes && fromStoredJson(bytes.toString(), store.locate(stateKey(id)));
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
