import { currentTables } from '../lambdas/lake/rename.ts';
import type { RunRecord } from '../lambdas/ledger/records.ts';
import { withholdInTask } from '../lambdas/lineage/withhold.ts';
import { Inputs } from '../lambdas/sources/inputs.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import { EffectRecords } from '../lambdas/tasks/effects/effect-records.ts';
import { type Keyed, surveyEffect } from '../lambdas/tasks/effects/survey-effect.ts';
import { messageOf } from '../pipeline/error-record.ts';
import { isPermanent } from '../pipeline/errors.ts';
import { bindParams } from '../pipeline/params.ts';
import type { EffectPlan, Plan } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';

/** What a run would find: the query's rows by effect id, or the reason why it refuses the effect. */
export interface Finding {
  readonly records: EffectRecords | undefined;
  readonly rows: ReadonlyMap<string, Keyed>;
  readonly problem?: string;
}

/** Runs each effect's query at most once for each run that it is asked about. */
export class EffectFindings {
  private readonly findings = new Map<string, Finding>();

  constructor(
    private readonly deployment: Deployment,
    private readonly plan: Plan,
  ) {}

  /** Runs the effect's query as a new run would, or as a resume of the given one. */
  async find(effect: EffectPlan, run?: RunRecord): Promise<Finding> {
    const name = `${effect.key} ${run?.runId ?? ''}`;
    const finding = this.findings.get(name) ?? (await this.survey(effect, run));
    this.findings.set(name, finding);
    return finding;
  }

  private async survey(effect: EffectPlan, run: RunRecord | undefined): Promise<Finding> {
    const { plan } = this;
    const { ledger, lake, temporaryFolder: folder } = this.deployment;
    try {
      const settings = { folder, asOf: run?.asOf, bindings: bindParams(plan, run?.params) };
      const { records, keys } = await Workspace.use(settings, async (workspace) => {
        const inputs = new Inputs(workspace, plan, effect, currentTables(lake, plan), () => {});
        await withholdInTask({ workspace, inputs }, effect);
        return surveyEffect({ workspace, inputs, ledger, plan }, effect);
      });
      return { records, rows: new Map(keys.map((keyed) => [keyed.effectId, keyed])) };
    } catch (error) {
      if (!isPermanent(error)) throw error;
      const records =
        (await EffectRecords.find(ledger, effect.key)) ??
        (effect.renamedFrom && (await EffectRecords.find(ledger, effect.renamedFrom)));
      return { records, rows: new Map(), problem: `${effect.key}: ${messageOf(error)}` };
    }
  }
}
