import type { NodeKey } from '../../pipeline/names.ts';
import type { HandoffRecord } from './inbox.ts';
import { createOnce, type Ledger, lastValue, listValues, sortable } from './ledger.ts';

export interface DeliveryFailure {
  readonly at: string;
  readonly message: string;
}

/** What an upstream has published under one handoff, and how far delivery has come. */
export class Backlog {
  private readonly partition: string;

  constructor(
    private readonly ledger: Ledger,
    handoff: NodeKey,
  ) {
    this.partition = handoff.replace(':', '#');
  }

  /** The latest ones, the oldest first. */
  async published(limit?: number): Promise<HandoffRecord[]> {
    return (
      await listValues<HandoffRecord>(this.ledger, this.partition, 'published#', {
        descending: true,
        limit,
      })
    ).reverse();
  }

  /** Gives false if another writer has already published a handoff with this number. */
  publish(handoff: HandoffRecord): Promise<boolean> {
    return this.create(`published#${sortable(handoff.number, 10)}`, handoff);
  }

  /**
   * The number of the last handoff that was admitted. Delivery is in order, so all before it were
   * too.
   */
  async admittedUpTo(): Promise<number> {
    return (await this.latest<{ number: number }>('admitted#'))?.number ?? 0;
  }

  async markAdmitted({ number }: HandoffRecord): Promise<void> {
    await this.create(`admitted#${sortable(number, 10)}`, { number, at: new Date().toISOString() });
  }

  /** The latest handoff that the subscriber was seen to have taken. Only an erasure needs it. */
  lastTaken(): Promise<HandoffRecord | undefined> {
    return this.latest('taken#');
  }

  async markTaken(handoff: HandoffRecord): Promise<void> {
    await this.create(`taken#${sortable(handoff.number, 10)}`, handoff);
  }

  async recordFailure(failure: DeliveryFailure): Promise<void> {
    await this.create(`failure#${failure.at}`, failure);
  }

  lastFailure(): Promise<DeliveryFailure | undefined> {
    return this.latest('failure#');
  }

  private latest<Value>(prefix: string): Promise<Value | undefined> {
    return lastValue(this.ledger, this.partition, prefix);
  }

  private async create(id: string, value: object): Promise<boolean> {
    return (await createOnce(this.ledger, { partition: this.partition, id }, value)).created;
  }
}
