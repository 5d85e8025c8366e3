import { listRequests } from '../lambdas/lake/erasure-requests.ts';
import { compareWithLake } from '../lambdas/maintenance/stored-state.ts';
import { leaseOf } from '../lambdas/run/pass.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import { folderOf, foldersOfTable } from '../pipeline/lake-folders.ts';
import type { EntityKey } from '../pipeline/names.ts';
import { bindParams } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { isCalled, requireOneLayer } from '../pipeline/selection.ts';
import { listSome } from '../pipeline/text.ts';
import type { Deployment } from './deployment.ts';

/** A stored table that the pipeline no longer declares. */
export interface Orphan {
  readonly entity: EntityKey;
  readonly location: string;
  /** The subjects whose erased rows it keeps out. A new table does that only if `subjects` names it. */
  readonly erasedSubjects?: readonly string[];
}

/** Deletes orphaned tables. `confirm` sees them first, and throws to keep them. */
export async function dropTables(
  deployment: Deployment,
  names: readonly string[],
  confirm: (orphans: readonly Orphan[]) => Promise<void>,
): Promise<EntityKey[]> {
  const { lake } = deployment;
  const plan = await deployment.plan();
  const { orphaned } = await compareWithLake(lake, plan, bindParams(plan));
  const dropped = [...new Set(names.map((name) => findOrphan(plan, orphaned, name)))];

  const requests = await listRequests(lake);
  const describe = (entity: EntityKey): Orphan => {
    const subjects = requests.filter(({ columns }) => columns[entity]).map((one) => one.subject);
    const erasedSubjects = subjects.length > 0 ? [...new Set(subjects)] : undefined;
    return { entity, location: lake.locate(folderOf(entity)), erasedSubjects };
  };
  await confirm(dropped.map(describe));
  await leaseOf(deployment).voidCheckpoints();
  for (const key of dropped) {
    // In this order, a drop that is cut short leaves an orphan, which can be dropped again.
    await deployment.unregister(key);
    for (const folder of foldersOfTable(key)) await lake.deleteFolder(`${folder}/`);
  }
  return dropped;
}

function findOrphan(plan: Plan, orphaned: readonly EntityKey[], name: string): EntityKey {
  const matched = orphaned.filter((key) => isCalled(key, name));
  requireOneLayer(name, matched);
  if (matched[0]) return matched[0];
  const view = plan.views?.find(({ key }) => isCalled(key, name));
  if (view)
    throw new PipelineConfigurationError(`${view.key} is a view, and has no stored table to drop.`);
  const user =
    plan.entities.find(({ key }) => isCalled(key, name)) ??
    plan.entities.find(({ renamedFrom }) => isCalled(renamedFrom, name));
  throw new PipelineConfigurationError(
    `${name} is no orphan${user ? `, as the pipeline declares ${user.key}` : ''}.`,
    {
      suggestion:
        orphaned.length > 0 ? `The orphans are ${listSome(orphaned, 20)}.` : 'There is none.',
    },
  );
}
