import type { EngineLimits } from '../../../pipeline/aws-settings.ts';
import type { EntityKey } from '../../../pipeline/names.ts';
import { type Ledger, type LedgerKey, update } from '../../ledger/ledger.ts';

/** The status that an engine writes at every heartbeat. */
export interface Heartbeat {
  readonly id: string;
  readonly labels: readonly string[];
  /** The version of steplake that it runs. */
  readonly version: string;
  /** The hash of the definition of each entity that it has the labels for. */
  readonly definitions: Readonly<Record<string, string>>;
  readonly limits: EngineLimits;
  readonly cpuPercent: number;
  readonly memoryPercent: number;
  /** The interval between heartbeats, in milliseconds. `at` is in milliseconds too. */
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
 * Lists the engines and their assignments, in one record. Every placement is a conditional write
 * of that record, so concurrent placements cannot take an engine over its limit.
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
