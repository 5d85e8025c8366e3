import pMap from 'p-map';
import type { NodeKey } from '../../pipeline/names.ts';
import type { PassProgress, PlanWaveInput } from '../../pipeline/payloads.ts';
import type { Outcome, RosterEntry } from '../ledger/records.ts';
import type { Pass } from './pass.ts';

export const PARALLEL_RECORDS = 16;

/**
 * What a pass has settled. One bit for each entity of the roster travels in the machine's state,
 * so that a wave reads the outcomes that it needs and not again all that came before.
 */
export class PassOutcomes {
  private readonly fetched = new Map<string, Promise<Outcome | undefined>>();
  private readonly settled = new Set<NodeKey>();
  private readonly handedOut = new Set<NodeKey>();
  /** Whether `fetched` has every outcome of the run. */
  private complete = false;

  private constructor(
    private readonly pass: Pass,
    private readonly roster: readonly RosterEntry[],
  ) {}

  static async open(
    pass: Pass,
    roster: readonly RosterEntry[],
    { progress, items = [], pass: planned }: PlanWaveInput,
  ): Promise<PassOutcomes> {
    const outcomes = new PassOutcomes(pass, roster);
    if (progress && planned === pass.number) {
      for (const key of outcomes.decode(progress.settled)) outcomes.settled.add(key);
      for (const key of outcomes.decode(progress.handedOut)) outcomes.handedOut.add(key);
      const ended = await pMap(items, ({ entity }) => outcomes.of(entity), {
        concurrency: PARALLEL_RECORDS,
      });
      for (const outcome of ended) if (outcome) outcomes.add(outcome);
    } else {
      for (const outcome of await pass.records.outcomes()) outcomes.add(outcome);
      outcomes.complete = true;
    }
    return outcomes;
  }

  has(key: NodeKey): boolean {
    return this.settled.has(key);
  }

  add(outcome: Outcome): void {
    this.fetched.set(`${outcome.pass}#${outcome.entity}`, Promise.resolve(outcome));
    if (outcome.pass === this.pass.number) this.settled.add(outcome.entity);
  }

  of(key: NodeKey, pass: number = this.pass.number): Promise<Outcome | undefined> {
    const outcome =
      this.fetched.get(`${pass}#${key}`) ??
      (this.complete ? Promise.resolve(undefined) : this.pass.records.outcome(pass, key));
    this.fetched.set(`${pass}#${key}`, outcome);
    return outcome;
  }

  /** From the latest earlier pass that made an attempt. */
  async earlier(key: NodeKey): Promise<Outcome | undefined> {
    for (let pass = this.pass.number - 1; pass > 0; pass--) {
      const outcome = await this.of(key, pass);
      if (outcome?.attempts) return outcome;
    }
    return undefined;
  }

  wasHandedOut(key: NodeKey): boolean {
    return this.handedOut.has(key);
  }

  progress(handingOut: readonly NodeKey[]): PassProgress {
    return {
      settled: this.encode(this.settled),
      handedOut: this.encode(new Set([...this.handedOut, ...handingOut])),
    };
  }

  private encode(keys: ReadonlySet<NodeKey>): string {
    const bits = this.roster.map(({ entity }) => Number(keys.has(entity))).reverse();
    return BigInt(`0b0${bits.join('')}`).toString(16);
  }

  private decode(hex: string): NodeKey[] {
    const bits = [...BigInt(`0x${hex}`).toString(2)].reverse();
    return this.roster.filter((_entry, index) => bits[index] === '1').map(({ entity }) => entity);
  }
}
