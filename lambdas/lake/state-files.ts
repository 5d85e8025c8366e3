// How a table's state is stored, and how its Delta log names it.
import { randomInt } from 'node:crypto';
import { fromStoredJson, toStoredJson } from '../store/stored-json.ts';
import type { Transaction } from './delta-actions.ts';
import type { Patch } from './list-patch.ts';
import { type ListPart, packLists, type StoredLists, unpackLists } from './long-lists.ts';
import type { Snapshot } from './snapshot.ts';
import type { TableFolders } from './table-folders.ts';
import { STATE_FOLDER, type StoredFormat, type TableState } from './table-state.ts';

/**
 * The `appId` of the `txn` action whose `version` is the id of the state file. In format 2, the
 * action of format 1 names a stub, which makes an older release ask for an upgrade.
 */
const APP_IDS = { 1: 'steplake', 2: 'steplake-2' } as const;
const NEWEST_FORMAT = 2;
const IDS_PER_SEQ = 1_000_000;

export interface StateName {
  readonly id: number;
  readonly format: StoredFormat;
}

export interface StoredState {
  readonly state: TableState;
  /** The files that hold its long lists. */
  readonly parts: readonly ListPart[];
}

/** The fields that can be read without fetching the state's long lists. */
export type StateHead = Pick<TableState, 'receipt' | 'previous' | 'committedAt'>;

export function stateKey(id: number): string {
  return `${STATE_FOLDER}${id}.json`;
}

/** The state that a snapshot, or one log entry, names. */
export function stateNamedBy(transactions: Iterable<Transaction>): StateName | undefined {
  const all = [...transactions];
  for (const format of [2, 1] as const) {
    const found = all.find(({ appId }) => appId === APP_IDS[format]);
    if (found) return { id: found.version, format };
  }
  return undefined;
}

/** The id of the stub, if the table is in format 2. */
export function stubIdOf({ transactions }: Snapshot): number | undefined {
  return transactions.has(APP_IDS[2]) ? transactions.get(APP_IDS[1])?.version : undefined;
}

/** Reads and writes one table's states. It fetches a part that several states share only once. */
export class StateFiles {
  private readonly parts = new Map<string, Promise<ListPart | undefined>>();

  constructor(private readonly folders: TableFolders) {}

  /** Undefined once maintenance has removed it. */
  readHead(id: number): Promise<StateHead | undefined> {
    return this.readFile(id);
  }

  /** Gives the key of the missing file instead, once maintenance has removed the state. */
  async read(id: number): Promise<StoredState | { readonly missing: string }> {
    const stored = await this.readFile(id);
    if (!stored) return { missing: stateKey(id) };
    const { lists, ...state } = stored;
    if (!lists) return { state, parts: [] };

    const fetched = await Promise.all(lists.parts.map((key) => this.readPart(key)));
    const missing = lists.parts.find((_, index) => !fetched[index]);
    if (missing) return { missing };
    const parts = fetched as ListPart[];
    unpackLists(state, lists, parts);
    return { state, parts };
  }

  /** Stores the state that follows a snapshot's, and gives the actions that would publish it. */
  async write(
    state: TableState,
    base: { readonly snapshot: Snapshot; readonly parts: readonly ListPart[] },
  ): Promise<{ transactions: Transaction[]; parts: readonly ListPart[] }> {
    if (this.folders.format === 1) {
      const id = await this.create(state.seq, toStoredJson(state, 1));
      return { transactions: [{ appId: APP_IDS[1], version: id }], parts: [] };
    }

    // The receipt stays whole, for `readHead`.
    const { receipt, ...rest } = state;
    const { value, lists, parts } = packLists(rest, base.parts);
    for (const { key, patch } of parts.filter((part) => !base.parts.includes(part)))
      await this.folders.put(key, toStoredJson({ patch }, 2));
    const id = await this.create(state.seq, toStoredJson({ ...value, receipt, lists }, 2));

    const transactions: Transaction[] = [{ appId: APP_IDS[2], version: id }];
    if (stubIdOf(base.snapshot) === undefined) {
      await this.writeStub(id);
      transactions.push({ appId: APP_IDS[1], version: id });
    }
    return { transactions, parts };
  }

  /** The stub lies where format 1 looks for the state. Nothing but an older release reads it. */
  async writeStub(id: number): Promise<void> {
    await this.folders.inFormat(1).create(stateKey(id), toStoredJson({}, 2));
  }

  /** Racing writers share a sequence number, so the id adds a random part that each claims. */
  private async create(seq: number, json: string): Promise<number> {
    for (;;) {
      const id = seq * IDS_PER_SEQ + randomInt(IDS_PER_SEQ);
      if ((await this.folders.create(stateKey(id), json)) === 'created') return id;
    }
  }

  private async readFile(id: number): Promise<(TableState & { lists?: StoredLists }) | undefined> {
    const bytes = await this.folders.get(stateKey(id));
    return bytes && this.parse(bytes, stateKey(id));
  }

  private readPart(key: string): Promise<ListPart | undefined> {
    const fetch = async (): Promise<ListPart | undefined> => {
      const bytes = await this.folders.get(key);
      return (
        bytes && { key, patch: this.parse<{ patch: Patch }>(bytes, key).patch, bytes: bytes.length }
      );
    };
    const part = this.parts.get(key) ?? fetch();
    this.parts.set(key, part);
    return part;
  }

  private parse<Value>(bytes: Buffer, key: string): Value {
    return fromStoredJson(bytes.toString(), this.folders.locate(key), NEWEST_FORMAT);
  }
}
