// An id never equals its mask, so an erasure by a masked column would find nothing and not know it.

import { PermanentError } from '../../pipeline/errors.ts';
import { columnId } from '../../pipeline/lineage.ts';
import { maskedColumnsOf } from '../../pipeline/masks.ts';
import { type EntityPlan, entityOf, type Plan, type SubjectColumn } from '../../pipeline/plan.ts';
import { reach } from '../../pipeline/reach.ts';
import type { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { tracePipeline } from './trace-pipeline.ts';

interface Scope {
  readonly workspace: Workspace;
  readonly plan: Plan;
  readonly lake: ObjectStore;
}

/** Refuses a subject's column that holds masks, its own or an input's. */
export async function requireUnmaskedSubjects(
  scope: Scope,
  entity: EntityPlan,
  subjects: readonly SubjectColumn[],
): Promise<void> {
  if (subjects.length === 0) return;
  const masked = await columnsOfMasks(scope, entity);
  for (const { subject, column } of subjects) {
    const id = columnId(entity.key, column);
    if (!masked.has(id.toLowerCase())) continue;
    throw new PermanentError(`${id} holds masks, and so cannot identify a ${subject}.`, {
      suggestion: `Name a column that is not masked in subjects.${subject}.`,
    });
  }
}

/** In lower case. It opens no table unless the entity is a query with a mask upstream. */
async function columnsOfMasks(
  { workspace, plan, lake }: Scope,
  entity: EntityPlan,
): Promise<Set<string>> {
  if (!plan.entities.some((one) => maskedColumnsOf(one).length > 0)) return new Set();
  const upstream = reach([entity.key], (key) => entityOf(plan, key).upstream);
  const entities = plan.entities.filter(({ key }) => upstream.has(key));
  const masked = new Set(
    entities.flatMap((one) =>
      maskedColumnsOf(one).map(({ name }) => columnId(one.key, name).toLowerCase()),
    ),
  );
  if (masked.size === 0 || entity.source.kind !== 'sql') return masked;

  const isMasked = (id: string): boolean => masked.has(id.toLowerCase());
  const traced = await workspace.beside((one) => tracePipeline(one, { ...plan, entities }, lake));
  for (const { key, columns } of traced.filter(({ assumed }) => !assumed)) {
    for (const { name, sources, copied } of columns) {
      if (sources.some(isMasked) && (copied || sources.every(isMasked)))
        masked.add(columnId(key, name).toLowerCase());
    }
  }
  return masked;
}
