import pMap from 'p-map';
import type { EntityPlan, Plan } from '../../pipeline/plan.ts';
import { selectEntities, selectTables } from '../../pipeline/selection.ts';
import { accumulatesResults, readsOf } from '../../pipeline/traits.ts';
import { openCurrent } from '../lake/rename.ts';
import { holdsHistory } from '../sources/history.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { PARALLEL_TRANSFERS } from '../store/object-store.ts';

/**
 * The entities to restore. Most dependants that are left out
 * rebuild in the next run. One that holds history cannot, so it is restored too, and so is all that
 * lies between.
 */
export async function entitiesToRestore(
  lake: ObjectStore,
  plan: Plan,
  select: readonly string[] | undefined,
): Promise<EntityPlan[]> {
  const named = selectTables(plan, { select });
  const downstream = selectEntities(plan, { select: named.map(({ key }) => `${key}+`) });
  const keepers = await pMap(
    downstream.filter((entity) => accumulatesResults(entity) && !named.includes(entity)),
    async (entity) => ((await cannotRebuild(lake, entity)) ? [`+${entity.key}`] : []),
    { concurrency: PARALLEL_TRANSFERS },
  );
  const terms = keepers.flat();
  const between = terms.length > 0 ? selectEntities(plan, { select: terms }) : [];
  return downstream.filter((entity) => named.includes(entity) || between.includes(entity));
}

async function cannotRebuild(lake: ObjectStore, entity: EntityPlan): Promise<boolean> {
  const { content } = await openCurrent(lake, entity);
  if (!content) return false;
  // By the next run the clock will have moved, and another input may have been overwritten.
  const hasOtherInputs = readsOf(entity).length > 1;
  return hasOtherInputs || holdsHistory(content.layout, content.progress, { clockMoved: true });
}
