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

const READS_FORMAT_2 = 'reads#format-2';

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
    // An older release never writes this record, so its upstream keeps the table in format 1.
    await createOnce(this.ledger, { partition: this.partition, id: READS_FORMAT_2 }, {});
  }

  /** Whether the subscriber has run with a release that reads tables in stored format 2. */
  async readsFormat2(): Promise<boolean> {
    return (await this.ledger.get({ partition: this.partition, id: READS_FORMAT_2 })) !== undefined;
  }

  async takenUpTo(): Promise<string> {
    const [taken] = await listValues<{ place: string }>(this.ledger, this.partition, 'taken#', {
      descending: true,
      limit: 1,
    });
    return taken?.place ?? '';
  }
}
