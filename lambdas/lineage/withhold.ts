// Tells a workspace and a table what is sensitive, before any row is read.

import { PermanentError } from '../../pipeline/errors.ts';
import { maskedColumnsOf } from '../../pipeline/masks.ts';
import { tableName } from '../../pipeline/names.ts';
import { type EntityPlan, feedsOf, type NodePlan, type Plan } from '../../pipeline/plan.ts';
import {
  hasSensitive,
  isSensitive,
  NONE_SENSITIVE,
  type SensitiveColumns,
} from '../../pipeline/sensitive.ts';
import { readsOf } from '../../pipeline/traits.ts';
import { hasMarks } from '../lake/sensitivity.ts';
import type { Table } from '../lake/table.ts';
import type { Workspace } from '../sql/workspace.ts';
import { type PipelineTables, Sensitivities } from './sensitivity.ts';

interface Reading {
  readonly workspace: Workspace;
  readonly inputs: PipelineTables;
}

/** For whatever writes rows. The table that it gives stores its sensitive columns with its next commit. */
export async function withholdInWrite(
  { workspace, inputs }: Reading,
  entity: EntityPlan,
  table: Table,
): Promise<Table> {
  const { plan } = inputs;
  const sensitivities = new Sensitivities(workspace, inputs);
  const sensitive = await sensitivities.traced(table, entity.key);
  // The tables that only rules read are otherwise not opened until there are rows.
  const upstream = hasMarks(plan) ? entity.upstream : readsOf(entity);
  // A masked column's values are still clear while they are read.
  const masks = maskedColumnsOf(entity).length > 0;
  if (
    masks ||
    hasSensitive(sensitive) ||
    (await sensitivities.reachReader({ ...entity, upstream }))
  )
    workspace.withhold(sensitive ?? NONE_SENSITIVE);
  return table.withSensitivity(sensitive);
}

export async function withholdInTask(
  { workspace, inputs }: Reading,
  task: NodePlan,
): Promise<void> {
  if (await new Sensitivities(workspace, inputs).reachReader(task))
    workspace.withhold(NONE_SENSITIVE);
}

/** Refuses the options that would copy a sensitive column's values out of its table. */
export function requireValuesStayInTable(
  plan: Plan,
  entity: EntityPlan,
  sensitive: SensitiveColumns | undefined,
): void {
  const feeds = feedsOf(plan);
  const refuse = (option: string, names: readonly (string | undefined)[], where: string): void => {
    const name = names.find((one) => one !== undefined && isSensitive(sensitive, one));
    if (name === undefined) return;
    const why = sensitive?.columns.includes(name.toLowerCase())
      ? ''
      : ' Its lineage is assumed, and it reads a sensitive column.';
    throw new PermanentError(
      `${option} names ${tableName(entity.key)}.${name}, which is sensitive, and its values would be in ${where}.${why}`,
      { suggestion: 'Choose another column, or declare this one with sensitive: false.' },
    );
  };
  refuse('write.partitionBy', entity.write.partitionBy, "folders' names and the Delta log");
  refuse('freshness', [entity.freshness?.column], 'health reports and notices');
  if (feeds?.from === entity.key)
    refuse('feeds', Object.values(feeds.columns), 'health reports and notices');
}
