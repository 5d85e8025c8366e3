import { messageOf } from '../../pipeline/error-record.ts';
import { isPermanent } from '../../pipeline/errors.ts';
import type { EntityPlan, Plan } from '../../pipeline/plan.ts';
import { type NodePlan, sparkOf, tasksOf } from '../../pipeline/plan.ts';
import { bindSource, defineEmpty, type Shapes } from '../sources/declared-shape.ts';
import { runQuery } from '../sql/run-query.ts';
import { tableColumns } from '../sql/table-schema.ts';
import type { Workspace } from '../sql/workspace.ts';
import { keyColumn } from '../tasks/effects/effect-rows.ts';
import { bindRules } from '../tasks/health/fusion.ts';
import { requireFeedColumns } from '../tasks/health/readings.ts';
import { checkRows } from '../write/rules.ts';
import { findBreaches } from '../write/table-rules.ts';

/** Binds every query and rule against empty tables, with the code that a run uses. Lists what fails. */
export async function checkPlan(workspace: Workspace, plan: Plan): Promise<string[]> {
  const shapes: Shapes = new Map();
  const problems: string[] = [];
  const note = ({ key }: NodePlan, check: () => Promise<void>): Promise<void> =>
    check().catch((error: unknown) => {
      if (!isPermanent(error)) throw error;
      problems.push(`${key}: ${messageOf(error)}`);
    });

  for (const entity of plan.entities) {
    // What reads a broken entity would only repeat its problem.
    if (!entity.upstream.every((key) => shapes.has(key))) continue;
    const check = (): Promise<void> => checkEntity(workspace, entity, shapes);
    // Only Spark can judge its own dialect. Where DuckDB follows it, the dependants are checked.
    await (sparkOf(entity) ? check().catch(() => {}) : note(entity, check));
  }
  for (const effect of tasksOf(plan, 'effect')) {
    if (!effect.upstream.every((key) => shapes.has(key))) continue;
    await note(effect, async () => {
      await defineEmpty(workspace, effect.upstream, shapes, []);
      const { columns } = await runQuery(workspace, effect, { bindOnly: true });
      for (const name of effect.keyColumns) keyColumn(columns, name);
    });
  }
  for (const feeds of tasksOf(plan, 'feeds')) {
    await note(feeds, () => bindRules(workspace.db, feeds));
    const columns = shapes.get(feeds.from);
    if (columns) await note(feeds, async () => requireFeedColumns(feeds, columns));
  }
  return problems;
}

async function checkEntity(
  workspace: Workspace,
  entity: EntityPlan,
  shapes: Shapes,
): Promise<void> {
  const incoming = await bindSource(workspace, entity.source, shapes);
  shapes.set(entity.key, tableColumns(entity, incoming.columns));
  await defineEmpty(workspace, [...entity.ruleReads, entity.key], shapes);
  await checkRows(workspace, entity, incoming);
  await findBreaches(workspace, entity);
}
