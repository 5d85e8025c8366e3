import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../pipeline/error-record.ts';
import { listSome } from '../../../pipeline/text.ts';
import {
  EngineRegistry,
  type Heartbeat,
  nameOfTurn,
  type RegistryRecord,
} from './engine-registry.ts';
import { type EngineServices, EngineTurn } from './engine-turn.ts';
import { LoadMeter } from './load.ts';
import { definitionOf, hasLabels, isPlaced } from './placement.ts';

const POLL_EVERY_MS = 500;
const LONGEST_BEAT_MS = 5000;
const BEATS_BEFORE_LOST = 5;
// A silent engine leaves the registry after this time, long after its entities have failed over.
const FORGET_AFTER_MS = 6 * 3_600_000;

/** A long-running process that runs the entities which are placed on it. */
export class Engine {
  readonly id =
    `${hostname().split('.')[0]?.slice(0, 30)}-${process.pid}-${randomBytes(2).toString('hex')}`;
  private readonly registry: EngineRegistry;
  private readonly meter = new LoadMeter();
  private readonly turns = new Map<string, EngineTurn>();
  private readonly about: Omit<Heartbeat, 'at' | 'cpuPercent' | 'memoryPercent'>;
  private beatAt = 0;

  constructor(
    private readonly services: EngineServices,
    { labels, limits }: Pick<Heartbeat, 'labels' | 'limits'>,
  ) {
    const { plan, ledger } = services;
    const entities = plan.entities
      .filter(isPlaced)
      .filter(({ placement }) => hasLabels({ labels }, placement));
    this.registry = new EngineRegistry(ledger);
    this.about = {
      labels,
      limits,
      id: this.id,
      version: plan.version,
      definitions: Object.fromEntries(
        entities.map((entity) => [entity.key, definitionOf(plan, entity)]),
      ),
      every: entities.reduce(
        (least, { placement }) =>
          Math.min(least, (placement.lostAfterSeconds * 1000) / BEATS_BEFORE_LOST),
        LONGEST_BEAT_MS,
      ),
    };
  }

  /** Works until the signal, and then hands over what it has. */
  async run(stop: AbortSignal, onReady: () => void = () => {}): Promise<void> {
    const { log } = this.services;
    await this.beat();
    await this.join();
    const entities = Object.keys(this.about.definitions);
    log({
      level: entities.length > 0 ? 'info' : 'warn',
      message: `engine ${this.id} can run ${listSome(entities, 20) || 'no entity, as none has only these labels'}`,
    });
    onReady();

    while (!stop.aborted) {
      await this.poll().catch((error: unknown) =>
        log({
          level: 'warn',
          message: `engine ${this.id} cannot reach the ledger: ${messageOf(error)}`,
        }),
      );
      await sleep(Math.min(POLL_EVERY_MS, this.about.every / 2), undefined, { signal: stop }).catch(
        () => {},
      );
    }
    await this.leave();
  }

  private async poll(): Promise<void> {
    const beats = Date.now() - this.beatAt >= this.about.every;
    if (beats) await this.beat();
    const record = await this.registry.read();
    if (!record.engines.includes(this.id)) await this.join();
    this.follow(record);
    if (beats) await Promise.all([...this.turns.values()].map((turn) => turn.checkRun()));
  }

  private follow({ assignments }: RegistryRecord): void {
    const mine = new Map(
      assignments
        .filter(({ engine }) => engine === this.id)
        .map((assignment) => [nameOfTurn(assignment), assignment]),
    );
    for (const [name, turn] of this.turns) if (!mine.has(name)) turn.interrupt('taken away');
    for (const [name, assignment] of mine) {
      if (this.turns.has(name)) continue;
      const turn = new EngineTurn(this.services, assignment);
      this.turns.set(name, turn);
      void turn.ended.then(() => this.turns.delete(name));
    }
  }

  private async beat(): Promise<void> {
    const at = Date.now();
    await this.registry.beat({ ...this.about, ...this.meter.read(), at });
    this.beatAt = at;
  }

  private async join(): Promise<void> {
    await this.registry.change(async (record) => {
      const others = await this.registry.heartbeats(record.engines.filter((id) => id !== this.id));
      const engines = [
        ...others.filter(({ at }) => Date.now() - at < FORGET_AFTER_MS).map(({ id }) => id),
        this.id,
      ];
      return {
        engines,
        assignments: record.assignments.filter(({ engine }) => engines.includes(engine)),
      };
    });
  }

  private async leave(): Promise<void> {
    // After this write nothing more is placed on this engine, so the record that it returns lists
    // all of its work.
    this.follow(
      await this.registry.change((record) => ({
        ...record,
        engines: record.engines.filter((id) => id !== this.id),
      })),
    );
    const turns = [...this.turns.values()];
    for (const turn of turns) turn.interrupt('handed over');
    await Promise.all(turns.map(({ ended }) => ended));
    this.services.log({ level: 'info', message: `engine ${this.id} has left` });
  }
}

/** Aborts at SIGTERM or Ctrl-C. A second one ends the process on the spot. */
export function shutdownSignal(): AbortSignal {
  const stop = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => stop.abort());
  return stop.signal;
}
