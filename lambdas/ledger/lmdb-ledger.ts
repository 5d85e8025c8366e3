import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { open, type RootDatabase } from 'lmdb';
import { PipelineExecutionError } from '../../pipeline/errors.ts';
import { fromStoredJson, toStoredJson } from '../store/stored-json.ts';
import type { Ledger, LedgerKey, LedgerRecord, ListOptions } from './ledger.ts';

interface StoredRecord {
  readonly revision: number;
  readonly json: string;
}

const AFTER_EVERY_ID = '\uffff';
const NEW_LEDGER_BYTES = 64 * 1024;
// LMDB reports a write of which only a part fitted as EIO.
const NO_ROOM = ['ENOSPC', 'EDQUOT', 'EFBIG', 'EIO'] as const;

/** The local ledger. Several processes can share it, and it survives `kill -9`. */
export class LmdbLedger implements Ledger {
  private readonly database: RootDatabase<StoredRecord, [string, string]>;

  constructor(private readonly folder: string) {
    this.database = explainingFullDisk(folder, () => {
      requireRoomToCreate(folder);
      return open({ path: folder, noSubdir: false, encoding: 'json' });
    });
  }

  async get<Value>({ partition, id }: LedgerKey): Promise<LedgerRecord<Value> | undefined> {
    // Reads share one snapshot per tick, which may predate another process's write.
    this.database.resetReadTxn();
    const entry = this.database.get([partition, id]);
    return entry && toRecord(id, entry);
  }

  async compareAndSet(key: LedgerKey, revision: number, value: object): Promise<boolean> {
    const address: [string, string] = [key.partition, key.id];
    const write = (): boolean => {
      if ((this.database.get(address)?.revision ?? 0) !== revision) return false;
      this.database.putSync(address, { revision: revision + 1, json: toStoredJson(value) });
      return true;
    };
    return explainingFullDisk(this.folder, () => this.database.transactionSync(write));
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

/** LMDB maps its lock file into memory. If the disk has no room for that, the process dies of SIGBUS. */
function requireRoomToCreate(folder: string): void {
  if (existsSync(join(folder, 'lock.mdb'))) return;
  mkdirSync(folder, { recursive: true });
  const probe = join(folder, 'probe');
  try {
    writeFileSync(probe, Buffer.alloc(NEW_LEDGER_BYTES));
  } finally {
    rmSync(probe, { force: true });
  }
}

/** Does a write of the ledger. If that finds no room, the error says where, why and what to do. */
export function explainingFullDisk<Result>(folder: string, write: () => Result): Result {
  try {
    return write();
  } catch (error) {
    // Node gives the code's name, and LMDB its number.
    const { code } = error as { code?: string | number };
    const name = NO_ROOM.find((one) => one === code || constants.errno[one] === code);
    if (!name) throw error;
    const reason =
      name === 'EIO'
        ? 'a write was cut short, most likely because its disk is full'
        : 'its disk or quota is full';
    throw new PipelineExecutionError(
      `The ledger in ${folder} cannot be written: ${reason} (${name}).`,
      {
        suggestion:
          'Free some space on that disk, and repeat the command. A run that had begun goes on with steplake run --resume last.',
        cause: error,
      },
    );
  }
}

function toRecord<Value>(id: string, { revision, json }: StoredRecord): LedgerRecord<Value> {
  return { id, revision, value: fromStoredJson(json, `Ledger record ${id}`) };
}
