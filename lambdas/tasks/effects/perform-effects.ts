import { toErrorRecord } from '../../../pipeline/error-record.ts';
import { EffectsWaitingError, PipelineExecutionError } from '../../../pipeline/errors.ts';
import { nameOf } from '../../../pipeline/names.ts';
import type { EffectPlan } from '../../../pipeline/plan.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import type { Effect } from '../../../pipeline/task-definition.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import { Circuit } from '../../ledger/circuit.ts';
import { createOnce } from '../../ledger/ledger.ts';
import { RunRecords } from '../../ledger/run-records.ts';
import { onlyLists, type StepResult } from '../../protocol/step.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import { callEffect } from './call-effect.ts';
import {
  type AttemptRecords,
  attemptsOf,
  type EffectHistory,
  type EffectOutcome,
  hasChanged,
  isDue,
  isWaiting,
  standingOf,
  tallyOf,
  wasAttemptedIn,
} from './effect-history.ts';
import { type EffectRecords, identityKey } from './effect-records.ts';
import { type Keyed, surveyEffect } from './survey-effect.ts';

// A step stops making calls long before its Lambda ends, as a call that is cut off is ambiguous.
const STEP_MS = 120_000;
// A broken handler would otherwise use up every key's one attempt.
const MAX_FAILURES_IN_A_ROW = 10;
// Keys are watched before their calls. Doing so in batches adds few writes.
const KEYS_PER_BATCH = 100;
const KEYS_LISTED = 20;

/** One step of an effect: calls for the keys that are due, until they or the step's time run out. */
export async function effectStep(context: TaskContext, effect: EffectPlan): Promise<StepResult> {
  const { run } = context.request;
  const { records, keys } = await surveyEffect(context, effect);
  const rows = new Map(keys.map((keyed) => [keyed.effectId, keyed]));
  const [ofRun, watched] = await Promise.all([records.idsOfRun(run.runId), records.watchedIds()]);
  const histories = await records.histories([...rows.keys(), ...ofRun, ...watched]);
  const step = new EffectStep(context, effect, records, rows, histories, new Set(ofRun));
  return onlyLists(context.request) ? step.list() : step.perform();
}

class EffectStep {
  private readonly circuit: Circuit;

  constructor(
    private readonly context: TaskContext,
    private readonly effect: EffectPlan,
    private readonly records: EffectRecords,
    /** The query's rows, by effect id. */
    private readonly rows: ReadonlyMap<string, Keyed>,
    /** Those of the query's keys, of this run's, and of any others that wait. */
    private readonly histories: Map<string, EffectHistory>,
    private readonly idsOfRun: ReadonlySet<string>,
  ) {
    this.circuit = new Circuit(context.ledger, effect.dependency);
  }

  async list(): Promise<StepResult> {
    const { ledger, log, request } = this.context;
    const due = this.due();
    for (const { effectId, key } of due.slice(0, KEYS_LISTED))
      log({ level: 'info', message: `would perform ${effectId} for ${key.join(', ')}` });

    const waiting = this.waiting();
    const undone = new Set([...waiting, ...due.map(({ effectId }) => effectId)]).size;
    if (undone > 0 && (await new RunRecords(ledger, request.run.runId).performsEffects())) {
      await this.owe(due);
      throw new EffectsWaitingError(
        `This run was asked to perform effects, but this pass only lists them, and ${count(undone, 'key is', 'keys are')} not done.`,
        { suggestion: 'steplake effects lists them. Resume the run with --perform-effects.' },
      );
    }
    const warnings = [
      ...(due.length > 0
        ? [`${count(due.length, 'key')} would be performed. steplake effects lists them.`]
        : []),
      ...(waiting.length > 0
        ? [
            `${count(waiting.length, 'key')} failed earlier, and not for good. steplake effects lists them.`,
          ]
        : []),
    ];
    return { outcome: 'listed', report: { counts: NO_ROWS, warnings } };
  }

  async perform(): Promise<StepResult> {
    const { code, definition } = this.context;
    const declared = (await definition()).effects?.[nameOf(this.effect.key)] as Effect;
    const due = this.due();
    await this.owe(due);

    const endsAt = Date.now() + STEP_MS;
    let failuresInARow = 0;
    for (const [index, keyed] of due.entries()) {
      code.signal.throwIfAborted();
      if (Date.now() > endsAt) return { outcome: 'more' };
      if (index % KEYS_PER_BATCH === 0) {
        const batch = due.slice(index, index + KEYS_PER_BATCH).map(({ effectId }) => effectId);
        await this.records.watch([...batch, ...this.waiting()]);
      }
      const outcome = await this.attempt(declared, keyed);
      failuresInARow = outcome?.error ? failuresInARow + 1 : 0;
      if (failuresInARow === MAX_FAILURES_IN_A_ROW) break;
    }
    await this.records.watch(this.waiting());
    return this.conclude();
  }

  /** Records the run's keys before any call, as a later run's query may not give them again. */
  private async owe(due: readonly Keyed[]): Promise<void> {
    const { ledger, request } = this.context;
    const { runId } = request.run;
    await createOnce(ledger, identityKey(this.effect.key), this.records.identity);
    // An earlier release kept no index, and may have made this run's earlier passes.
    const attempted = this.idsWhere((history) => wasAttemptedIn(history, runId));
    const owed = new Set([...attempted, ...due.map(({ effectId }) => effectId)]);
    const added = [...owed].filter((effectId) => !this.idsOfRun.has(effectId));
    await this.records.addIdsOfRun(runId, added);
  }

  /** Keys that were never tried come first, so that ones which keep failing cannot starve them. */
  private due(): Keyed[] {
    const { run, pass, attempt } = this.context.request;
    const rows = [...this.rows.values()];
    const again = rows.filter(({ effectId }) => {
      if (this.isUntried(effectId)) return false;
      const { intent } = this.latest(effectId);
      const triedJustNow =
        intent.runId === run.runId && intent.pass === pass && intent.nodeAttempt === attempt;
      return this.isDue(effectId) && !triedJustNow;
    });
    return [...rows.filter(({ effectId }) => this.isUntried(effectId)), ...again];
  }

  /** Gives nothing if another invocation has taken the attempt. */
  private async attempt(declared: Effect, keyed: Keyed): Promise<EffectOutcome | undefined> {
    const { request, code, log } = this.context;
    const { effectId, key, row, rowHash } = keyed;
    const history = this.historyOf(effectId);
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
      this.histories.set(effectId, await this.records.history(effectId));
      return undefined;
    }

    const { outcome, thrown } = await callEffect(declared, row, { ...code, effectId });
    await this.records.record(effectId, attempt, 'outcome', outcome);
    this.histories.set(effectId, [...history, { intent, outcome }]);
    // The fault is the effect's, and neither this key's nor the dependency's.
    if (outcome.misconfigured) throw thrown;

    const { status, error } = outcome;
    if (error)
      log({
        level: 'warn',
        message: `${effectId} for ${key.join(', ')} is ${status}: ${error.name}: ${error.message}`,
        error: toErrorRecord(thrown),
      });
    if (isWaiting(this.historyOf(effectId))) await this.circuit.countFailure(call);
    else if (!error) await this.circuit.countSuccess();
    return outcome;
  }

  private conclude(): StepResult {
    const { run, pass } = this.context.request;
    const failed = this.idsWhere((history) => standingOf(history).status === 'failed').filter(
      (effectId) => this.rows.has(effectId),
    );
    const justFailed = failed.filter((effectId) => {
      const { intent, resolution } = this.latest(effectId);
      return intent.runId === run.runId && intent.pass === pass && !resolution;
    });
    const waiting = this.waiting();
    const untried = [...this.rows.keys()].filter((effectId) => this.isUntried(effectId));
    const undone = [...waiting, ...justFailed];
    if (undone.length + untried.length > 0) {
      const named = (undone.length > 0 ? undone : untried).map((id) => this.describe(id));
      const problem = `Of ${count(new Set([...this.rows.keys(), ...waiting]).size, 'key')}, these are not done: ${listSome(named, 3)}.`;
      const rest =
        undone.length > 0 && untried.length > 0
          ? ` ${count(untried.length, 'other was', 'others were')} not attempted.`
          : '';
      const worthRetrying =
        waiting.some((effectId) => this.isDue(effectId)) ||
        (untried.length > 0 && waiting.length > 0);
      const Failure = worthRetrying ? PipelineExecutionError : EffectsWaitingError;
      throw new Failure(problem + rest, {
        suggestion: `steplake effects${justFailed.length > 0 ? ' --all' : ''} lists them, with the command for each.`,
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
      report: { counts: NO_ROWS, warnings, effects: tallyOf(this.histories.values(), run.runId) },
    };
  }

  private describe(effectId: string): string {
    const history = this.historyOf(effectId);
    const { status, error } = standingOf(history);
    const row = this.rows.get(effectId);
    const key = row?.key ?? this.latest(effectId).intent.key;
    const changed =
      row && hasChanged(history, row.rowHash) ? ', and its row has changed since' : '';
    const gone = row ? '' : ', and its row has left the query';
    return `${key.join(', ')} (${status}${error ? `: ${error.message}` : ''}${changed}${gone})`;
  }

  /** The keys that wait: the query's in its order, and then those whose rows have left it. */
  private waiting(): string[] {
    return this.idsWhere(isWaiting);
  }

  private idsWhere(test: (history: EffectHistory) => boolean): string[] {
    const others = [...this.histories.keys()].filter((effectId) => !this.rows.has(effectId));
    return [...this.rows.keys(), ...others].filter((effectId) => test(this.historyOf(effectId)));
  }

  private isDue(effectId: string): boolean {
    const row = this.rows.get(effectId);
    return (
      row !== undefined && isDue(this.historyOf(effectId), row.rowHash, this.effect.idempotent)
    );
  }

  private isUntried(effectId: string): boolean {
    return attemptsOf(this.historyOf(effectId)).length === 0;
  }

  private historyOf(effectId: string): EffectHistory {
    return this.histories.get(effectId) ?? [];
  }

  private latest(effectId: string): AttemptRecords {
    return attemptsOf(this.historyOf(effectId)).at(-1) as AttemptRecords;
  }
}
