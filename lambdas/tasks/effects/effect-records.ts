import type { ErrorRecord } from '../../../pipeline/error-record.ts';
import { fingerprint } from '../../../pipeline/fingerprint.ts';
import type { Decision } from '../../../pipeline/health.ts';
import type { NodeKey } from '../../../pipeline/names.ts';
import type { EffectStatus, TaskReport } from '../../../pipeline/summary.ts';
import {
  createOnce,
  type Ledger,
  type LedgerKey,
  PIPELINE_PARTITION,
  sortable,
} from '../../ledger/ledger.ts';

/** What an effect's ids are made from. It is written once, and a rename copies it. */
export interface Identity {
  readonly origin: { readonly pipeline: string; readonly stage: string; readonly effect: NodeKey };
  /** The key's columns, each with what decides how its values are spelled. */
  readonly keyShape: readonly string[];
}

/** Written before the call. Only one writer can create it, and only that one calls. */
export interface Intent {
  readonly key: readonly string[];
  readonly rowHash: string;
  readonly runId: string;
  readonly pass: number;
  /** The attempt of the effect as a whole, in that pass. */
  readonly nodeAttempt: number;
  readonly at: string;
}

export interface EffectOutcome {
  readonly status: EffectStatus;
  readonly result?: string;
  readonly detail?: string;
  readonly error?: Pick<ErrorRecord, 'name' | 'message'>;
  readonly at: string;
}

/** One attempt's records. None is ever rewritten. */
export interface AttemptRecords {
  readonly intent: Intent;
  readonly outcome?: EffectOutcome;
  /** What a person found out about an attempt that left no clear outcome. */
  readonly resolution?: EffectOutcome & Decision;
  /** Allows exactly one more attempt. */
  readonly admission?: Decision;
}

/** A key's attempts, the oldest first. */
export type EffectHistory = readonly AttemptRecords[];

/** An intent with no outcome is ambiguous: the process ended between the two. */
export function standingOf(history: EffectHistory): Omit<EffectOutcome, 'at'> {
  const { outcome, resolution } = history.at(-1) as AttemptRecords;
  // If a slow call did answer in the end, its answer overrides an operator's resolution.
  const answered = outcome?.status === 'succeeded' || outcome?.status === 'business-result';
  return (answered ? outcome : (resolution ?? outcome)) ?? { status: 'ambiguous' };
}

export function identityKey(effect: NodeKey): LedgerKey {
  return { partition: PIPELINE_PARTITION, id: `identity#${effect}` };
}

/** The append-only records of one effect. */
export class EffectRecords {
  private readonly partition: string;

  constructor(
    private readonly ledger: Ledger,
    readonly identity: Identity,
  ) {
    this.partition = identity.origin.effect.replace(':', '#');
  }

  /** Undefined until the effect has first been performed under this name. */
  static async find(ledger: Ledger, effect: NodeKey): Promise<EffectRecords | undefined> {
    const identity = await ledger.get<Identity>(identityKey(effect));
    return identity && new EffectRecords(ledger, identity.value);
  }

  idOf(key: readonly string[]): string {
    const { pipeline, stage, effect } = this.identity.origin;
    return fingerprint([pipeline, stage, effect, key], 32);
  }

  /** By effect id: all of them, or the one that is named. */
  async histories(effectId?: string): Promise<Map<string, EffectHistory>> {
    const histories = new Map<string, AttemptRecords[]>();
    for (const { id, value } of await this.ledger.list(
      this.partition,
      `key#${effectId ? `${effectId}#` : ''}`,
    )) {
      const [, owner = '', attempt, kind = ''] = id.split('#');
      const history = histories.get(owner) ?? [];
      const index = Number(attempt) - 1;
      history[index] = { ...(history[index] as AttemptRecords), [kind]: value };
      histories.set(owner, history);
    }
    return histories;
  }

  /** Says whether this call created the record. */
  async record<Kind extends keyof AttemptRecords>(
    effectId: string,
    attempt: number,
    kind: Kind,
    value: Required<AttemptRecords>[Kind],
  ): Promise<boolean> {
    const id = `key#${effectId}#${sortable(attempt, 8)}#${kind}`;
    return (await createOnce(this.ledger, { partition: this.partition, id }, value)).created;
  }

  async tally(runId: string): Promise<TaskReport['effects']> {
    return tallyOf(await this.histories(), runId);
  }
}

export function tallyOf(
  histories: ReadonlyMap<string, EffectHistory>,
  runId: string,
): TaskReport['effects'] {
  const tally: Partial<Record<EffectStatus, number>> = {};
  for (const history of histories.values()) {
    if (!history.some(({ intent }) => intent.runId === runId)) continue;
    const { status } = standingOf(history);
    tally[status] = (tally[status] ?? 0) + 1;
  }
  return tally;
}
