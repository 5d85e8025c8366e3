import { CircuitOpenError } from '../../pipeline/errors.ts';
import type { Decision } from '../../pipeline/health.ts';
import type { DependencyPlan } from '../../pipeline/plan.ts';
import { shellWord } from '../../pipeline/text.ts';
import { type Ledger, type LedgerKey, PIPELINE_PARTITION, update } from './ledger.ts';

interface CircuitRecord {
  /** The calls that have failed since the last success, so that a repeated write counts none twice. */
  readonly failures: readonly string[];
  /** While it is open: the latest failure or probe, from which the cool-down runs. */
  readonly since?: string;
  /** The one call that was let through after the cool-down. */
  readonly probe?: string;
  readonly lastReset?: Decision;
}

export interface CircuitStatus {
  /** A circuit is half-open when its cool-down has passed, so that one call may go through. */
  readonly state: 'closed' | 'open' | 'half-open';
  /** How many calls have failed in a row. */
  readonly failures: number;
  /** While it is open: when the cool-down ends. */
  readonly nextCallAt?: string;
  readonly lastReset?: Decision;
}

/**
 * Stops calls to a failing service, across entities and runs. Without a dependency it allows every
 * call.
 */
export class Circuit {
  private readonly key: LedgerKey;

  constructor(
    private readonly ledger: Ledger,
    private readonly dependency: DependencyPlan | undefined,
  ) {
    this.key = { partition: PIPELINE_PARTITION, id: `circuit#${dependency?.name}` };
  }

  /** The error that a call is refused with, unless it may go ahead. */
  async refusal(call: string): Promise<CircuitOpenError | undefined> {
    if (!this.dependency) return undefined;
    const { name, failures, coolDownSeconds } = this.dependency;
    const secondsLeft = (since: string): number =>
      coolDownSeconds - (Date.now() - Date.parse(since)) / 1000;

    // A probe starts a new cool-down. If the probe never reports, another is allowed after that.
    const record = await update<CircuitRecord>(this.ledger, this.key, (circuit) =>
      circuit?.since && circuit.probe !== call && secondsLeft(circuit.since) <= 0
        ? { ...circuit, since: new Date().toISOString(), probe: call }
        : undefined,
    );
    if (!record?.since || record.probe === call) return undefined;

    const retryAfterSeconds = Math.max(0, Math.ceil(secondsLeft(record.since)));
    const error = new CircuitOpenError(
      `The circuit of ${name} is open after ${failures} failures in a row, so it was not called.`,
      {
        suggestion: `Fix ${name}. One call will be let through in ${retryAfterSeconds} s, or at once after: steplake circuits reset ${shellWord(name)}`,
      },
    );
    return Object.assign(error, { retryAfterSeconds });
  }

  async status(): Promise<CircuitStatus> {
    if (!this.dependency) return { state: 'closed', failures: 0 };
    const record = (await this.ledger.get<CircuitRecord>(this.key))?.value;
    const counted = { failures: record?.failures.length ?? 0, lastReset: record?.lastReset };
    if (!record?.since) return { state: 'closed', ...counted };
    const endsAt = Date.parse(record.since) + this.dependency.coolDownSeconds * 1000;
    if (endsAt <= Date.now()) return { state: 'half-open', ...counted };
    return { state: 'open', ...counted, nextCallAt: new Date(endsAt).toISOString() };
  }

  async reset(lastReset: Decision): Promise<void> {
    await update<CircuitRecord>(this.ledger, this.key, () => ({ failures: [], lastReset }));
  }

  async countSuccess(): Promise<void> {
    if (!this.dependency) return;
    await update<CircuitRecord>(this.ledger, this.key, (circuit) =>
      circuit?.failures.length ? { failures: [], lastReset: circuit.lastReset } : undefined,
    );
  }

  async countFailure(call: string): Promise<void> {
    if (!this.dependency) return;
    const limit = this.dependency.failures;
    await update<CircuitRecord>(this.ledger, this.key, (circuit = { failures: [] }) => {
      if (circuit.failures.includes(call)) return undefined;
      const failures = [...circuit.failures, call].slice(-limit);
      const since = failures.length === limit ? new Date().toISOString() : undefined;
      return { failures, since, lastReset: circuit.lastReset };
    });
  }
}
