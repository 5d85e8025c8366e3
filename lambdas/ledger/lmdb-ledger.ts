import { open, type RootDatabase } from 'lmdb';
import { fromStoredJson, toStoredJson } from '../store/stored-json.ts';
import type { Ledger, LedgerKey, LedgerRecord, ListOptions } from './ledger.ts';

interface Entry {
  readonly revision: number;
  readonly json: string;
}

const AFTER_EVERY_ID = '\uffff';

/** The local ledger. Several processes can share it, and it survives `kill -9`. */
export class LmdbLedger implements Ledger {
  private readonly database: RootDatabase<Entry, [string, string]>;

  constructor(folder: string) {
    this.database = open({ path: folder, noSubdir: false, encoding: 'json' });
  }

  async get<Value>({ partition, id }: LedgerKey): Promise<LedgerRecord<Value> | undefined> {
    // Reads share one snapshot per tick, which may predate another process's write.
    this.database.resetReadTxn();
    const entry = this.database.get([partition, id]);
    return entry && toRecord(id, entry);
  }

  async compareAndSet(key: LedgerKey, revision: number, value: object): Promise<boolean> {
    const address: [string, string] = [key.partition, key.id];
    return this.database.transactionSync(() => {
      if ((this.database.get(address)?.revision ?? 0) !== revision) return false;
      this.database.putSync(address, { revision: revision + 1, json: toStoredJson(value) });
      return true;
    });
  }

  async list<Value>(
    partition: string,
    prefix: string,
    { descending = false, limit }: ListOptions = {},
  ): Promise<LedgerRecord<Value>[]> {
    this.database.resetReadTxn();
    const [low, high] = [
      [partition, prefix],
      [partition, prefix + AFTER_EVERY_ID],
    ];
    const range = descending
      ? { start: high, end: low, reverse: true, inclusiveEnd: true }
      : { start: low, end: high };
    const entries = this.database.getRange({ ...range, limit });
    return [...entries].map(({ key, value }) => toRecord(key[1], value));
  }

  close(): Promise<void> {
    return this.database.close();
  }
}

function toRecord<Value>(id: string, { revision, json }: Entry): LedgerRecord<Value> {
  return { id, revision, value: fromStoredJson(json, `Ledger record ${id}`) };
}
