// What a person can see of effects, and decide about them.

import { openCurrent } from '../lambdas/lake/rename.ts';
import { RunRecords } from '../lambdas/ledger/run-records.ts';
import { isRunning } from '../lambdas/run/services.ts';
import { Inputs } from '../lambdas/sources/inputs.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import {
  type AttemptRecords,
  type EffectHistory,
  EffectRecords,
  standingOf,
} from '../lambdas/tasks/effects/effect-records.ts';
import { hasChanged, type Keyed, surveyEffect } from '../lambdas/tasks/effects/perform-effects.ts';
import { messageOf } from '../pipeline/error-record.ts';
import { isPermanent, PipelineConfigurationError } from '../pipeline/errors.ts';
import type { Decision } from '../pipeline/health.ts';
import type { NodeKey } from '../pipeline/names.ts';
import { bindParams } from '../pipeline/params.ts';
import { type EffectPlan, entityOf, type Plan, tasksOf } from '../pipeline/plan.ts';
import type { EffectStatus } from '../pipeline/summary.ts';
import type { Deployment } from './deployment.ts';

export interface EffectView {
  readonly effectId: string;
  readonly effect: NodeKey;
  readonly key: readonly string[];
  readonly status: EffectStatus | 'not-attempted' | 'under-way';
  readonly attempts: number;
  /** Whether the next run that performs effects will attempt it. */
  readonly due: boolean;
  readonly rowChanged: boolean;
  readonly result?: string;
  readonly detail?: string;
  readonly error?: { readonly name: string; readonly message: string };
  readonly runId?: string;
}

/** What a person found out: it took place, it did not, or it is given up. */
export const RESOLUTIONS = {
  succeeded: 'succeeded',
  'not-performed': 'failed-retryable',
  failed: 'failed',
} as const;

const NEEDS_NEW_IDENTITY =
  'To do it anew would need a new identity, and an id is its key for ever.';

export class EffectOperations {
  private readonly recordsByEffect = new Map<NodeKey, EffectRecords>();
  readonly views: EffectView[] = [];
  /** Effects whose query could not be run. Their recorded keys are shown all the same. */
  readonly problems: string[] = [];

  private constructor(private readonly deployment: Deployment) {}

  static async open(deployment: Deployment): Promise<EffectOperations> {
    const operations = new EffectOperations(deployment);
    const plan = await deployment.plan();
    for (const effect of tasksOf(plan, 'effect')) await operations.load(plan, effect);
    return operations;
  }

  /** Allows exactly one more attempt. Asking twice still allows only one. */
  async retry(effectId: string, decision: Decision): Promise<void> {
    const { status, rowChanged, effect, attempts } = this.viewOf(effectId);
    if (status === 'ambiguous')
      throw refused(
        effectId,
        'may have taken place.',
        `Find out, then: steplake effects resolve ${effectId} --as …`,
      );
    if (status === 'not-attempted' || status === 'under-way')
      throw refused(effectId, `is ${status}, so there is nothing to retry.`);
    if (status !== 'failed-retryable')
      throw refused(
        effectId,
        `is settled (${status}). ${NEEDS_NEW_IDENTITY}`,
        'Give the row a new key.',
      );
    if (rowChanged) {
      throw refused(
        effectId,
        `stands for a row that has changed since its first attempt. ${NEEDS_NEW_IDENTITY}`,
        `Put the row back, or give it a new key and run: steplake effects resolve ${effectId} --as failed`,
      );
    }
    await this.recordsByEffect.get(effect)?.record(effectId, attempts, 'admission', decision);
  }

  async resolve(effectId: string, as: keyof typeof RESOLUTIONS, decision: Decision): Promise<void> {
    const { status, effect, attempts } = this.viewOf(effectId);
    if (status !== 'ambiguous' && !(status === 'failed-retryable' && as !== 'not-performed'))
      throw refused(effectId, `is ${status}, so there is nothing to resolve.`);
    const records = this.recordsByEffect.get(effect) as EffectRecords;
    const resolution = { ...decision, status: RESOLUTIONS[as] };
    if (await records.record(effectId, attempts, 'resolution', resolution)) return;

    // Records are never rewritten, so a changed decision is stored under the next attempt's number.
    const history = (await records.histories(effectId)).get(effectId) as EffectHistory;
    const { intent } = history.at(-1) as AttemptRecords;
    if (
      status !== 'failed-retryable' ||
      !(await records.record(effectId, attempts + 1, 'intent', intent))
    )
      throw refused(effectId, 'has just been changed by someone else.', 'Look at it again.');
    await records.record(effectId, attempts + 1, 'resolution', resolution);
  }

  private viewOf(effectId: string): EffectView {
    const view = this.views.find((candidate) => candidate.effectId === effectId);
    if (view) return view;
    throw refused(effectId, 'is not known.', 'steplake effects --all lists the ids.');
  }

  private async load(plan: Plan, effect: EffectPlan): Promise<void> {
    const { ledger, lake, temporaryFolder: folder } = this.deployment;
    const { records, keys, histories } = await Workspace.use(
      { folder, bindings: bindParams(plan) },
      (workspace) => {
        const inputs = new Inputs(
          workspace,
          plan,
          effect,
          (key) => openCurrent(lake, entityOf(plan, key)),
          () => {},
        );
        return surveyEffect({ workspace, inputs, ledger, plan }, effect);
      },
    ).catch(async (error: unknown) => {
      if (!isPermanent(error)) throw error;
      this.problems.push(`${effect.key}: ${messageOf(error)}`);
      const recorded = await EffectRecords.find(ledger, effect.key);
      return {
        records: recorded,
        keys: [] as Keyed[],
        histories: (await recorded?.histories()) ?? new Map<string, EffectHistory>(),
      };
    });
    if (records) this.recordsByEffect.set(effect.key, records);

    const present = new Map(keys.map((keyed) => [keyed.effectId, keyed]));
    for (const [effectId, history] of histories)
      this.views.push(await this.recordedView(effect, effectId, history, present.get(effectId)));
    for (const { effectId, key } of keys.filter((keyed) => !histories.has(keyed.effectId)))
      this.views.push({
        effectId,
        effect: effect.key,
        key,
        status: 'not-attempted',
        attempts: 0,
        due: true,
        rowChanged: false,
      });
  }

  private async recordedView(
    effect: EffectPlan,
    effectId: string,
    history: EffectHistory,
    row: Keyed | undefined,
  ): Promise<EffectView> {
    const latest = history.at(-1) as AttemptRecords;
    const { status, result, detail, error = latest.outcome?.error } = standingOf(history);
    const rowChanged = row !== undefined && hasChanged(history, row);
    const open = status === 'failed-retryable' || status === 'ambiguous';
    return {
      effectId,
      effect: effect.key,
      key: latest.intent.key,
      status: status === 'ambiguous' && (await this.isUnderWay(latest)) ? 'under-way' : status,
      attempts: history.length,
      due:
        open &&
        row !== undefined &&
        !rowChanged &&
        (effect.idempotent || latest.admission !== undefined),
      rowChanged,
      result,
      detail,
      error,
      runId: latest.intent.runId,
    };
  }

  private async isUnderWay({ intent, outcome }: AttemptRecords): Promise<boolean> {
    const { ledger, executions } = this.deployment;
    const pass = outcome
      ? undefined
      : (await new RunRecords(ledger, intent.runId).passes())[intent.pass - 1];
    return pass !== undefined && isRunning(executions, pass);
  }
}

function refused(effectId: string, why: string, suggestion?: string): PipelineConfigurationError {
  return new PipelineConfigurationError(`Effect ${effectId} ${why}`, { suggestion });
}
