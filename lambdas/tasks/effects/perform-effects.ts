import { toErrorRecord } from '../../../pipeline/error-record.ts';
import { EffectsWaitingError, PipelineExecutionError } from '../../../pipeline/errors.ts';
import { nameOf } from '../../../pipeline/names.ts';
import type { EffectPlan } from '../../../pipeline/plan.ts';
import { type EffectStatus, NO_ROWS } from '../../../pipeline/summary.ts';
import type { Effect } from '../../../pipeline/task-definition.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import { Circuit } from '../../ledger/circuit.ts';
import { createOnce } from '../../ledger/ledger.ts';
import type { StepResult } from '../../protocol/step.ts';
import { defineViews } from '../../sql/views.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import { callEffect } from './call-effect.ts';
import {
  type AttemptRecords,
  type EffectHistory,
  EffectRecords,
  identityKey,
  standingOf,
  tallyOf,
} from './effect-records.ts';
import { type EffectRow, effectRows } from './effect-rows.ts';
import { identityOf } from './identity.ts';

export interface Keyed extends EffectRow {
  readonly effectId: string;
}

// A step stops making calls long before its Lambda ends, as a call that is cut off is ambiguous.
const STEP_MS = 120_000;
// A broken handler would otherwise use up every key's one attempt.
const MAX_FAILURES_IN_A_ROW = 10;
const KEYS_LISTED = 20;
const OPEN: readonly EffectStatus[] = ['failed-retryable', 'ambiguous'];

/** An effect's present rows with their ids, and all that is recorded about it. It writes nothing. */
export async function surveyEffect(
  {
    workspace,
    inputs,
    ledger,
    plan,
  }: Pick<TaskContext, 'workspace' | 'inputs' | 'ledger' | 'plan'>,
  effect: EffectPlan,
): Promise<{ records: EffectRecords; keys: Keyed[]; histories: Map<string, EffectHistory> }> {
  await defineViews(workspace, await inputs.views(effect.upstream, []), [effect.sql]);
  const { keyShape, rows } = await effectRows(workspace, effect);
  const records = new EffectRecords(ledger, await identityOf(ledger, plan, effect, keyShape));
  return {
    records,
    keys: rows.map((row) => ({ ...row, effectId: records.idOf(row.key) })),
    histories: await records.histories(),
  };
}

/**
 * A service may answer a repeated id with its earlier response, so an id is never reused for a
 * changed row.
 */
export function hasChanged(history: EffectHistory, { rowHash }: EffectRow): boolean {
  return history[0]?.intent.rowHash !== rowHash;
}

/** One step of an effect: calls for the keys that are due, until they or the step's time run out. */
export async function effectStep(context: TaskContext, effect: EffectPlan): Promise<StepResult> {
  const { records, keys, histories } = await surveyEffect(context, effect);
  const step = new EffectStep(context, effect, records, keys, histories);
  const { options, run } = context.request;
  return options.performEffects === false || run.mode === 'validate' ? step.list() : step.perform();
}

class EffectStep {
  private readonly circuit: Circuit;

  constructor(
    private readonly context: TaskContext,
    private readonly effect: EffectPlan,
    private readonly records: EffectRecords,
    private readonly keys: readonly Keyed[],
    private readonly histories: Map<string, EffectHistory>,
  ) {
    this.circuit = new Circuit(context.ledger, effect.dependency);
  }

  list(): StepResult {
    const due = this.due();
    for (const { effectId, key } of due.slice(0, KEYS_LISTED))
      this.context.log({
        level: 'info',
        message: `would perform ${effectId} for ${key.join(', ')}`,
      });
    const waiting = this.having(OPEN).length;
    const warnings = [
      ...(due.length > 0
        ? [`${count(due.length, 'key')} would be performed. steplake effects lists them.`]
        : []),
      ...(waiting > 0 ? [`${count(waiting, 'key')} failed earlier, and not for good.`] : []),
    ];
    return { outcome: 'listed', report: { counts: NO_ROWS, warnings } };
  }

  async perform(): Promise<StepResult> {
    const { ledger, code, definition } = this.context;
    const declared = (await definition()).effects?.[nameOf(this.effect.key)] as Effect;
    await createOnce(ledger, identityKey(this.effect.key), this.records.identity);

    const endsAt = Date.now() + STEP_MS;
    let failuresInARow = 0;
    for (const keyed of this.due()) {
      code.signal.throwIfAborted();
      if (Date.now() > endsAt) return { outcome: 'more' };
      const status = await this.attempt(declared, keyed);
      failuresInARow =
        status && (OPEN.includes(status) || status === 'failed') ? failuresInARow + 1 : 0;
      if (failuresInARow === MAX_FAILURES_IN_A_ROW) break;
    }
    return this.conclude();
  }

  /** Keys that were never tried come first, so that ones which keep failing cannot starve them. */
  private due(): Keyed[] {
    const { run, pass, attempt } = this.context.request;
    const again = this.having(OPEN).filter((keyed) => {
      const { intent } = this.latest(keyed);
      const triedJustNow =
        intent.runId === run.runId && intent.pass === pass && intent.nodeAttempt === attempt;
      return this.mayRepeat(keyed) && !triedJustNow;
    });
    return [...this.keys.filter(({ effectId }) => !this.histories.has(effectId)), ...again];
  }

  private mayRepeat(keyed: Keyed): boolean {
    const allowed = this.effect.idempotent || this.latest(keyed).admission !== undefined;
    return allowed && !hasChanged(this.historyOf(keyed), keyed);
  }

  private async attempt(declared: Effect, keyed: Keyed): Promise<EffectStatus | undefined> {
    const { request, code, log } = this.context;
    const { effectId, key, row, rowHash } = keyed;
    const history = this.historyOf(keyed);
    const attempt = history.length + 1;
    const call = `${effectId}/${attempt}`;
    const refusal = await this.circuit.refusal(call);
    if (refusal) throw refusal;

    const intent = {
      key,
      rowHash,
      runId: request.run.runId,
      pass: request.pass,
      nodeAttempt: request.attempt,
      at: new Date().toISOString(),
    };
    if (!(await this.records.record(effectId, attempt, 'intent', intent))) {
      this.histories.set(
        effectId,
        (await this.records.histories(effectId)).get(effectId) as EffectHistory,
      );
      return undefined;
    }

    const { outcome, thrown } = await callEffect(
      () => declared.perform(row, { ...code, effectId }),
      code.signal,
    );
    await this.records.record(effectId, attempt, 'outcome', outcome);
    this.histories.set(effectId, [...history, { intent, outcome }]);

    const { status, error } = outcome;
    if (error)
      log({
        level: 'warn',
        message: `${effectId} for ${key.join(', ')} is ${status}: ${error.name}: ${error.message}`,
        error: toErrorRecord(thrown),
      });
    if (OPEN.includes(status)) await this.circuit.countFailure(call);
    else if (!error) await this.circuit.countSuccess();
    return status;
  }

  private conclude(): StepResult {
    const { run, pass } = this.context.request;
    const failed = this.having(['failed']);
    const justFailed = failed.filter((keyed) => {
      const { intent, resolution } = this.latest(keyed);
      return intent.runId === run.runId && intent.pass === pass && !resolution;
    });
    const open = this.having(OPEN);
    const untried = this.keys.filter(({ effectId }) => !this.histories.has(effectId)).length;
    if (open.length + justFailed.length > 0) {
      const problem = `Of ${count(this.keys.length, 'key')}, these are not done: ${listSome(
        [...open, ...justFailed].map((keyed) => this.describe(keyed)),
        3,
      )}.`;
      const rest =
        untried > 0 ? ` ${count(untried, 'other was', 'others were')} not attempted.` : '';
      const worthRetrying =
        open.some((keyed) => this.mayRepeat(keyed)) || (untried > 0 && open.length > 0);
      const Failure = worthRetrying ? PipelineExecutionError : EffectsWaitingError;
      throw new Failure(problem + rest, {
        suggestion: 'steplake effects lists them, with the command for each.',
      });
    }
    const warnings =
      failed.length > 0
        ? [
            `${count(failed.length, 'key')} failed for good earlier. steplake effects --all lists them.`,
          ]
        : [];
    return {
      outcome: 'done',
      report: { counts: NO_ROWS, warnings, effects: tallyOf(this.histories, run.runId) },
    };
  }

  private describe(keyed: Keyed): string {
    const history = this.historyOf(keyed);
    const { status, error } = standingOf(history);
    const changed = hasChanged(history, keyed) ? ', and its row has changed since' : '';
    return `${keyed.key.join(', ')} (${status}${error ? `: ${error.message}` : ''}${changed})`;
  }

  private having(statuses: readonly EffectStatus[]): Keyed[] {
    return this.keys.filter(
      (keyed) =>
        this.histories.has(keyed.effectId) &&
        statuses.includes(standingOf(this.historyOf(keyed)).status),
    );
  }

  private historyOf({ effectId }: Keyed): EffectHistory {
    return this.histories.get(effectId) ?? [];
  }

  private latest(keyed: Keyed): AttemptRecords {
    return this.historyOf(keyed).at(-1) as AttemptRecords;
  }
}
