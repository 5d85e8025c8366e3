import { caveatsOf, describeWay } from '../../../compiler/refresh/describe.ts';
import { planRefresh, type QueryEntity } from '../../../compiler/refresh/plan-refresh.ts';
import { PipelineConfigurationError } from '../../../pipeline/errors.ts';
import { tableName } from '../../../pipeline/names.ts';
import type { Plan } from '../../../pipeline/plan.ts';
import type { PlannedRefresh } from '../../../pipeline/summary.ts';
import { listSome } from '../../../pipeline/text.ts';
import { binderOf } from '../../sql/binder.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { FULL_ASKED, ON_SPARK, SMALL_INPUT_MIB } from './reasons.ts';

/** The way that a query will take. Each of its inputs must be a view already. */
export async function checkRefresh(
  workspace: Workspace,
  plan: Plan,
  entity: QueryEntity,
): Promise<PlannedRefresh> {
  const { key, source, clock, rowRuleReads } = entity;
  if (source.spark || source.refresh === 'full')
    return { entity: key, kind: 'full', reason: source.spark ? ON_SPARK : FULL_ASKED, notes: [] };

  const planned = await planRefresh(binderOf(workspace.db), plan, entity);
  if (planned.way === 'whole') {
    const { reason, remedy } = planned;
    if (!source.refresh)
      return { entity: key, kind: 'full', reason, notes: remedy ? [remedy] : [] };
    throw new PipelineConfigurationError(
      `refresh cannot be incremental, as ${reason}. ${remedy ?? 'Drop refresh.'}`,
    );
  }
  const notes = [
    ...caveatsOf(planned),
    rowRuleReads &&
      `A change to ${listSome(rowRuleReads.map(tableName))}, which a rule reads, recomputes it whole.`,
    clock && 'The first run of each day recomputes it whole, as it reads the date.',
  ].flatMap((note) => note ?? []);
  const from = source.refresh ? '' : `, once its inputs reach ${SMALL_INPUT_MIB} MiB`;
  return { entity: key, kind: 'incremental', reason: describeWay(planned) + from, notes };
}
