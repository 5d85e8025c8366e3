import type { EngineLimits } from '../../../pipeline/aws-settings.ts';
import type { EntityKey } from '../../../pipeline/names.ts';
import { type Ledger, type LedgerKey, update } from '../../ledger/ledger.ts';

/** What an engine says of itself, again and again. */
export interface Heartbeat {
  readonly id: string;
  readonly labels: readonly string[];
  /** Of steplake. */
  readonly version: string;
  /** Of each entity whose labels it has. */
  readonly definitions: Readonly<Record<string, string>>;
  readonly limits: EngineLimits;
  readonly cpuPercent: number;
  readonly memoryPercent: number;
  /** In milliseconds, as is `at`. */
  readonly every: number;
  readonly at: number;
}

/** One engine's turn at one attempt. */
export interface Turn {
  readonly runId: string;
  readonly pass: number;
  readonly entity: EntityKey;
  readonly attempt: number;
  /** Counts from 0. */
  readonly turn: number;
  /** In milliseconds. */
  readonly deadline?: number;
}

export interface Assignment extends Turn {
  readonly engine: string;
}

export interface RegistryRecord {
  readonly engines: readonly string[];
  readonly assignments: readonly Assignment[];
}

const PARTITION = 'engines';
const KEY: LedgerKey = { partition: PARTITION, id: 'board' };
const EMPTY: RegistryRecord = { engines: [], assignments: [] };

export function nameOfTurn({ runId, pass, entity, attempt, turn }: Turn): string {
  return [runId, pass, entity, attempt, turn].join('/');
}

/**
 * Who the engines are and what each runs, in one record. Every placement is a conditional write
 * of it, so entities that are placed at once each count those before them.
 */
export class EngineRegistry {
  constructor(private readonly ledger: Ledger) {}

  async read(): Promise<RegistryRecord> {
    return (await this.ledger.get<RegistryRecord>(KEY))?.value ?? EMPTY;
  }

  async change(
    change: (
      registry: RegistryRecord,
    ) => RegistryRecord | undefined | Promise<RegistryRecord | undefined>,
  ): Promise<RegistryRecord> {
    return (
      (await update<RegistryRecord>(this.ledger, KEY, (registry = EMPTY) => change(registry))) ??
      EMPTY
    );
  }

  async remove(turn: Turn): Promise<void> {
    await this.change((registry) => {
      const assignments = registry.assignments.filter(
        (one) => nameOfTurn(one) !== nameOfTurn(turn),
      );
      return assignments.length < registry.assignments.length
        ? { ...registry, assignments }
        : undefined;
    });
  }

  async beat(heartbeat: Heartbeat): Promise<void> {
    await update(this.ledger, heartbeatKey(heartbeat.id), () => heartbeat);
  }

  async heartbeats(engines: readonly string[]): Promise<Heartbeat[]> {
    const records = await Promise.all(
      engines.map((id) => this.ledger.get<Heartbeat>(heartbeatKey(id))),
    );
    return records.flatMap((record) => record?.value ?? []);
  }
}

function heartbeatKey(id: string): LedgerKey {
  return { partition: PARTITION, id: `heartbeat#${id}` };
}
