import type { NodeKey } from '../../pipeline/names.ts';
import { type LedgerKey, update } from './ledger.ts';
import type { PassRecord } from './records.ts';
import type { RunRecords } from './run-records.ts';

interface BreakerRecord {
  /** The entities that have exhausted their attempts since the last success. */
  readonly streak: readonly NodeKey[];
  /** The latest entities to be counted, so that a repeated call counts none of them twice. */
  readonly counted: readonly string[];
}

// Only a running Map iteration can repeat its call, and a Map has at most 200 iterations.
const ENTITIES_REMEMBERED = 400;

/** Stops a pass whose failures point to something systemic. Each pass starts with it closed. */
export class Breaker {
  private readonly key: LedgerKey;
  private readonly limit: number;

  constructor(
    private readonly records: RunRecords,
    pass: PassRecord,
  ) {
    this.key = records.key(`breaker#${pass.number}`);
    this.limit = pass.maxConsecutiveFailures;
  }

  /** The entities that opened it, if it is open. */
  async openedBy(): Promise<readonly NodeKey[] | undefined> {
    if (this.limit === 0) return undefined;
    return this.streakIfOpen((await this.records.ledger.get<BreakerRecord>(this.key))?.value);
  }

  /**
   * Returns the streak if this entity is the one that opened the breaker. Entities that share a
   * dependency count once, as their failures are one.
   */
  async countFailure(
    entity: NodeKey,
    dependency?: string,
  ): Promise<readonly NodeKey[] | undefined> {
    const countAs = dependency ? `dependency:${dependency}` : entity;
    const streak = this.streakIfOpen(await this.count(countAs, (before) => [...before, entity]));
    return streak?.at(-1) === entity ? streak : undefined;
  }

  async countSuccess(entity: NodeKey): Promise<void> {
    await this.count(entity, () => []);
  }

  private async count(
    countAs: string,
    change: (streak: readonly NodeKey[]) => readonly NodeKey[],
  ): Promise<BreakerRecord | undefined> {
    if (this.limit === 0) return undefined;
    return update<BreakerRecord>(this.records.ledger, this.key, (record) => {
      const { streak = [], counted = [] } = record ?? {};
      if (this.streakIfOpen(record) || counted.includes(countAs)) return undefined;
      return { streak: change(streak), counted: [...counted, countAs].slice(-ENTITIES_REMEMBERED) };
    });
  }

  private streakIfOpen(record: BreakerRecord | undefined): readonly NodeKey[] | undefined {
    return record && record.streak.length >= this.limit ? record.streak : undefined;
  }
}
