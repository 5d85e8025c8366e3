import type { EntityKey } from '../../pipeline/names.ts';
import { createOnce, type Ledger, listValues } from './ledger.ts';

/** One committed version of a table, on its way to another pipeline. */
export interface HandoffRecord {
  /** The same however often it is delivered. */
  readonly id: string;
  /** Counts from 1 in its upstream. */
  readonly number: number;
  /** Where the upstream's lake is. */
  readonly lake: string;
  readonly table: EntityKey;
  readonly tableId: string;
  readonly version: number;
  readonly runId: string;
  readonly correlationId: string;
  /** Later than that of the one before. */
  readonly publishedAt: string;
}

/** Orders an inbox, also when the upstream has started afresh and counts from 1 again. */
export function placeOf({ publishedAt, id }: HandoffRecord): string {
  return `${publishedAt}#${id}`;
}

export function inboxPartition(from: string): string {
  return `inbox#${from}`;
}

/** The handoffs that a downstream has admitted from one `pipeline.handoff`. It is in the downstream's ledger. */
export class Inbox {
  private readonly partition: string;

  constructor(
    private readonly ledger: Ledger,
    from: string,
  ) {
    this.partition = inboxPartition(from);
  }

  /** This one write moves a handoff from the upstream's care to the downstream's. */
  async admit(handoff: HandoffRecord): Promise<void> {
    await createOnce(
      this.ledger,
      { partition: this.partition, id: `handoff#${placeOf(handoff)}` },
      handoff,
    );
  }

  all(): Promise<HandoffRecord[]> {
    return listValues(this.ledger, this.partition, 'handoff#');
  }

  latest(): Promise<HandoffRecord[]> {
    return listValues(this.ledger, this.partition, 'handoff#', { descending: true, limit: 1 });
  }

  /** Tells the upstream that an entity needs no version up to this place any longer. */
  async markTaken(entity: EntityKey, place: string): Promise<void> {
    await createOnce(
      this.ledger,
      { partition: this.partition, id: `taken#${place}` },
      { place, entity },
    );
  }

  async takenUpTo(): Promise<string> {
    const [taken] = await listValues<{ place: string }>(this.ledger, this.partition, 'taken#', {
      descending: true,
      limit: 1,
    });
    return taken?.place ?? '';
  }
}
