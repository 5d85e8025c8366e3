/** Each pipeline has a ledger of its own. This partition holds what belongs to no one run. */
export const PIPELINE_PARTITION = 'pipeline';

export interface LedgerKey {
  readonly partition: string;
  readonly id: string;
}

export interface LedgerRecord<Value> {
  readonly id: string;
  readonly value: Value;
  /** Counts the record's writes, from 1. */
  readonly revision: number;
}

export interface ListOptions {
  readonly descending?: boolean;
  readonly limit?: number;
}

/** A small store of JSON records, with consistent reads and conditional writes. */
export interface Ledger {
  get<Value>(key: LedgerKey): Promise<LedgerRecord<Value> | undefined>;
  /** Writes only if the record is still at that revision, where 0 means that there is none. */
  compareAndSet(key: LedgerKey, revision: number, value: object): Promise<boolean>;
  /** The records of a partition whose ids begin with a prefix, in the order of their ids. */
  list<Value>(
    partition: string,
    prefix: string,
    options?: ListOptions,
  ): Promise<LedgerRecord<Value>[]>;
}

/** Creates a record unless it exists, and returns the stored value. */
export async function createOnce<Value extends object>(
  ledger: Ledger,
  key: LedgerKey,
  value: Value,
): Promise<{ value: Value; created: boolean }> {
  if (await ledger.compareAndSet(key, 0, value)) return { value, created: true };
  const existing = (await ledger.get<Value>(key)) as LedgerRecord<Value>;
  return { value: existing.value, created: false };
}

/**
 * Applies a change until it wins; `undefined` from it leaves the record alone. The change must be
 * idempotent, because a write whose reply was lost can come back as a lost race.
 */
export async function update<Value extends object>(
  ledger: Ledger,
  key: LedgerKey,
  change: (current: Value | undefined) => Value | undefined | Promise<Value | undefined>,
): Promise<Value | undefined> {
  // A round fails only when another writer succeeds, so this loop ends.
  for (;;) {
    const current = await ledger.get<Value>(key);
    const next = await change(current?.value);
    if (next === undefined) return current?.value;
    if (await ledger.compareAndSet(key, current?.revision ?? 0, next)) return next;
  }
}

/** A number as part of an id, so that ids sort as the numbers do. */
export function sortable(number: number, digits: number = 5): string {
  return String(number).padStart(digits, '0');
}

/** The values of the records that `list` gives. */
export async function listValues<Value>(
  ledger: Ledger,
  partition: string,
  prefix: string,
  options?: ListOptions,
): Promise<Value[]> {
  return (await ledger.list<Value>(partition, prefix, options)).map(({ value }) => value);
}

/** The value of the last record whose id begins with a prefix. */
export async function lastValue<Value>(
  ledger: Ledger,
  partition: string,
  prefix: string,
): Promise<Value | undefined> {
  return (await listValues<Value>(ledger, partition, prefix, { descending: true, limit: 1 }))[0];
}
