// What a person can decide about effects.

import { Circuit } from '../lambdas/ledger/circuit.ts';
import { RunRecords } from '../lambdas/ledger/run-records.ts';
import {
  type AttemptRecords,
  attemptsOf,
  type EffectHistory,
  type Reopening,
} from '../lambdas/tasks/effects/effect-history.ts';
import type { EffectRecords } from '../lambdas/tasks/effects/effect-records.ts';
import type { Decision } from '../pipeline/health.ts';
import { completeId } from '../pipeline/id-prefix.ts';
import { type EffectPlan, type Plan, tasksOf } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';
import { EffectFindings } from './effect-findings.ts';
import { notToAttempt, refusalIn, refused } from './effect-refusals.ts';
import { type EffectView, viewOfKey } from './effect-views.ts';

/** What a person found out: it took place, it did not, or it is given up. */
export const RESOLUTIONS = {
  succeeded: 'succeeded',
  'not-performed': 'failed-retryable',
  failed: 'failed',
} as const;

/** What it takes for an admitted key's attempt to be made. */
export interface Admitted {
  /** Set when the query gives the row only at this run's logical time, or with its parameters. */
  readonly onlyInRun?: string;
  /** The dependency whose open circuit holds the attempt back for now. */
  readonly openCircuit?: string;
}

interface KnownKey {
  readonly view: EffectView;
  readonly effect: EffectPlan;
  readonly records: EffectRecords;
  readonly history: EffectHistory;
}

export class EffectOperations {
  private readonly known = new Map<string, KnownKey>();

  /** Effects whose query could not be run. Their recorded keys are shown all the same. */
  readonly problems: string[] = [];

  private constructor(
    private readonly deployment: Deployment,
    private readonly findings: EffectFindings,
  ) {}

  static async open(deployment: Deployment, compiled?: Plan): Promise<EffectOperations> {
    const plan = compiled ?? (await deployment.plan());
    const operations = new EffectOperations(deployment, new EffectFindings(deployment, plan));
    for (const effect of tasksOf(plan, 'effect')) await operations.load(effect);
    return operations;
  }

  get views(): EffectView[] {
    return [...this.known.values()].map(({ view }) => view);
  }

  /** The ids that these ids or prefixes name, each once. It refuses all if one is unknown. */
  fullIds(given: readonly string[]): string[] {
    const keys = given.map((id) => this.keyOf(completeId('effect', id, this.known.keys())));
    return [...new Set(keys.map(({ view }) => view.effectId))];
  }

  /** Allows exactly one more attempt. Asking twice still allows only one. */
  async retry(effectId: string, decision: Decision): Promise<Admitted> {
    const key = this.keyOf(effectId);
    const { status } = key.view;
    if (status === 'failed')
      throw refused(
        effectId,
        'failed for good.',
        `If its cause is fixed: steplake effects reopen ${effectId}`,
      );
    if (status !== 'failed-retryable') throw notToAttempt(effectId, status, 'retry');
    const admitted = await this.requireAttemptable(key);
    await key.records.record(effectId, latestNumber(key.history), 'admission', decision);
    return admitted;
  }

  /** Takes back a failure for good, and allows exactly one more attempt, however often it is asked. */
  async reopen(effectId: string, reopening: Reopening): Promise<Admitted> {
    const key = this.keyOf(effectId);
    const { status } = key.view;
    if (status === 'failed-retryable' && !latestOf(key.history).reopening)
      throw refused(
        effectId,
        'has not failed for good.',
        `To allow one more attempt: steplake effects retry ${effectId}`,
      );
    if (status !== 'failed' && status !== 'failed-retryable')
      throw notToAttempt(effectId, status, 'reopen');
    const admitted = await this.requireAttemptable(key);
    await key.records.watch([effectId, ...(await key.records.watchedIds())]);
    await key.records.record(effectId, latestNumber(key.history), 'reopening', reopening);
    return admitted;
  }

  async resolve(effectId: string, as: keyof typeof RESOLUTIONS, decision: Decision): Promise<void> {
    const { view, records, history } = this.keyOf(effectId);
    const { status } = view;
    if (status !== 'ambiguous' && !(status === 'failed-retryable' && as !== 'not-performed'))
      throw refused(
        effectId,
        `is ${status}, so there is nothing to resolve.`,
        status === 'failed'
          ? `To attempt it again: steplake effects reopen ${effectId}`
          : undefined,
      );
    const resolution = { ...decision, status: RESOLUTIONS[as] };
    const { intent, reopening } = latestOf(history);
    if (
      !reopening &&
      (await records.record(effectId, latestNumber(history), 'resolution', resolution))
    )
      return;

    // Records are never rewritten, so a changed decision is stored under the next attempt's number.
    const next = history.length + 1;
    if (status !== 'failed-retryable' || !(await records.record(effectId, next, 'intent', intent)))
      throw refused(effectId, 'has just been changed by someone else.', 'Look at it again.');
    await records.record(effectId, next, 'resolution', resolution);
  }

  /** Refuses a key that neither a new run nor a resume of its own run would attempt. */
  private async requireAttemptable({ view, effect, history }: KnownKey): Promise<Admitted> {
    const { ledger } = this.deployment;
    const { effectId } = view;
    if (!effect.enabled)
      throw refused(
        effectId,
        `belongs to ${effect.key}, which has enabled: false, so no run would attempt it.`,
        'Enable the effect first.',
      );
    const circuit = await new Circuit(ledger, effect.dependency).status();
    const openCircuit = circuit.state === 'open' ? effect.dependency?.name : undefined;

    const refusal = refusalIn(await this.findings.find(effect), effectId, history);
    if (!refusal) return { openCircuit };
    const run = await new RunRecords(ledger, latestOf(history).intent.runId).run();
    if (refusalIn(await this.findings.find(effect, run), effectId, history)) throw refusal;
    return { openCircuit, onlyInRun: run.runId };
  }

  private keyOf(effectId: string): KnownKey {
    const key = this.known.get(effectId);
    if (key) return key;
    const [problem] = this.problems;
    throw refused(
      effectId,
      'is not known.',
      problem ? `It may belong to ${problem}` : 'steplake effects --all lists the ids.',
    );
  }

  private async load(effect: EffectPlan): Promise<void> {
    const { records, rows, problem } = await this.findings.find(effect);
    if (problem) this.problems.push(problem);
    if (!records) return;
    const histories = await records.allHistories();
    for (const effectId of new Set([...histories.keys(), ...rows.keys()])) {
      const [history = [], row] = [histories.get(effectId), rows.get(effectId)];
      if (!row && attemptsOf(history).length === 0) continue;
      const view = await viewOfKey(this.deployment, effect, effectId, history, row);
      this.known.set(effectId, { view, effect, records, history });
    }
  }
}

function latestOf(history: EffectHistory): AttemptRecords {
  return attemptsOf(history).at(-1) as AttemptRecords;
}

/** The number of the attempt that a decision is about. */
function latestNumber(history: EffectHistory): number {
  return history.indexOf(latestOf(history)) + 1;
}
