import { inboxPartition } from '../../pipeline/handoff-names.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { createOnce, type Ledger, lastValue, listValues } from './ledger.ts';

/** One committed version of a table, on its way to another pipeline. */
export interface HandoffRecord {
  /** The same however often it is delivered. */
  readonly id: string;
  /** The upstream pipeline numbers its handoffs from 1. */
  readonly number: number;
  /** Where the upstream's lake is. */
  readonly lake: string;
  readonly table: EntityKey;
  readonly tableId: string;
  readonly version: number;
  readonly runId: string;
  readonly correlationId: string;
  /** Always later than the previous handoff's. */
  readonly publishedAt: string;
}

/**
 * A handoff's sort key in the inbox. The order holds even if the upstream was reset and counts from
 * 1 again.
 */
export function placeOf({ publishedAt, id }: HandoffRecord): string {
  return `${publishedAt}#${id}`;
}

const READS_FORMAT_2 = 'reads#format-2';

/** The handoffs that a downstream has admitted from one `pipeline.handoff`. It is in the downstream's ledger. */
export class Inbox {
  private readonly partition: string;

  constructor(
    private readonly ledger: Ledger,
    from: string,
  ) {
    this.partition = inboxPartition(from);
  }

  /**
   * Once this write succeeds, the handoff is delivered, and the downstream pipeline is responsible
   * for it.
   */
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

  /**
   * Records that an entity has read the handoffs up to this one, so the upstream may delete those
   * versions.
   */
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
    const taken = await lastValue<{ place: string }>(this.ledger, this.partition, 'taken#');
    return taken?.place ?? '';
  }
}
