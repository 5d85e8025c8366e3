import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { PermanentError } from '../../../pipeline/errors.ts';
import type { Notice } from '../../../pipeline/health.ts';
import { createOnce, type Ledger, lastValue, listValues, sortable } from '../../ledger/ledger.ts';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../../store/object-store.ts';
import { fromStoredJson, toStoredJson } from '../../store/stored-json.ts';
import { changesBetween, type Occurrence, type ProvenanceEvent } from './provenance.ts';
import { type HealthState, NO_HEALTH } from './state.ts';

export const HEALTH_PARTITION = 'health';
export const HEALTH_FOLDER = '_health/';
export const BACKFILLS_FOLDER = `${HEALTH_FOLDER}backfills/`;
const STATES = `${HEALTH_FOLDER}states/`;

interface JournalEntry {
  readonly number: number;
  /**
   * The name of the files in the lake that hold its state and events, which can be too large for a
   * ledger record.
   */
  readonly name: string;
  readonly events: number;
  readonly nextPollAt?: string;
}

export interface Amendment {
  readonly state: HealthState;
  readonly notices?: readonly Notice[];
  /** Events that cannot be derived by comparing the old state with the new. */
  readonly occurrences?: readonly Occurrence[];
}

/** Who amends the journal: a run at its logical time, or a person now. */
export interface Author {
  readonly at: string;
  readonly runId?: string;
  readonly by?: string;
}

/**
 * The history of a pipeline's health. One ledger record commits a new state together with its
 * provenance events and its notices, so a crash neither loses nor repeats either.
 */
export class Journal {
  constructor(private readonly stores: { readonly ledger: Ledger; readonly lake: ObjectStore }) {}

  async read(): Promise<HealthState> {
    return this.stateOf(await latestEntry(this.stores.ledger));
  }

  /**
   * Applies a change, retrying after a conflict, and gives the stored state. `undefined` changes
   * nothing.
   */
  async amend(
    author: Author,
    change: (state: HealthState) => Amendment | undefined | Promise<Amendment | undefined>,
  ): Promise<HealthState> {
    const { ledger, lake } = this.stores;
    for (;;) {
      const latest = await latestEntry(ledger);
      const before = await this.stateOf(latest);
      const amendment = await change(before);
      if (!amendment) return before;

      const { notices = [], occurrences = [] } = amendment;
      const state = { ...amendment.state, unsent: [...amendment.state.unsent, ...notices] };
      const recordedAt = new Date().toISOString();
      const events = [...changesBetween(before, state, notices), ...occurrences].map((event) => ({
        ...event,
        ...author,
        recordedAt,
      }));
      const entry: JournalEntry = {
        number: (latest?.number ?? 0) + 1,
        name: randomUUID(),
        events: events.length,
        nextPollAt: state.feeds?.nextPollAt,
      };
      await lake.put(stateKey(entry), toStoredJson(state));
      if (events.length > 0) await lake.put(eventsKey(entry), toStoredJson({ events }));
      const key = { partition: HEALTH_PARTITION, id: `entry#${sortable(entry.number, 10)}` };
      if ((await createOnce(ledger, key, entry)).value.name === entry.name) return state;
    }
  }

  /** Sends the notices that wait. A crash part-way repeats some, under the same ids. */
  async deliver(author: Author, send: (notice: Notice) => Promise<void>): Promise<void> {
    const { unsent } = await this.read();
    if (unsent.length === 0) return;
    for (const notice of unsent) await send(notice);
    const sent = new Set(unsent.map(({ id }) => id));
    await this.amend(author, (state) => ({
      state: { ...state, unsent: state.unsent.filter(({ id }) => !sent.has(id)) },
    }));
  }

  async events(): Promise<ProvenanceEvent[]> {
    const entries = await listValues<JournalEntry>(this.stores.ledger, HEALTH_PARTITION, 'entry#');
    const parts = await pMap(
      entries.filter(({ events }) => events > 0),
      (entry) => this.load<{ events: ProvenanceEvent[] }>(eventsKey(entry)),
      { concurrency: PARALLEL_TRANSFERS },
    );
    return parts.flatMap(({ events }) => events);
  }

  /** Removes replaced states that are past their retention. Events are kept for ever. */
  async tidy(retentionHours: number): Promise<void> {
    const latest = await latestEntry(this.stores.ledger);
    if (!latest) return;
    const states = await this.stores.lake.list(STATES);
    const current = states.find(({ key }) => key === stateKey(latest));
    // One that is newer than the current state may be about to replace it.
    const limit = Math.min(Date.now() - retentionHours * 3_600_000, current?.modifiedAt ?? 0);
    await this.stores.lake.delete(
      states.filter(({ modifiedAt }) => modifiedAt < limit).map(({ key }) => key),
    );
  }

  private async stateOf(entry: JournalEntry | undefined): Promise<HealthState> {
    return entry ? this.load(stateKey(entry)) : NO_HEALTH;
  }

  private async load<Value>(key: string): Promise<Value> {
    const { lake } = this.stores;
    const bytes = await lake.get(key);
    if (bytes) return fromStoredJson(bytes.toString(), lake.locate(key));
    throw new PermanentError(
      `${lake.locate(key)}, a record of the pipeline's health, is missing.`,
      { suggestion: 'Restore it from a backup.' },
    );
  }
}

export function latestEntry(ledger: Ledger): Promise<JournalEntry | undefined> {
  return lastValue(ledger, HEALTH_PARTITION, 'entry#');
}

function stateKey({ name }: JournalEntry): string {
  return `${STATES}${name}.json`;
}

function eventsKey({ name }: JournalEntry): string {
  return `${HEALTH_FOLDER}events/${name}.json`;
}
