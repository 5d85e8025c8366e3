import type { ObjectStore } from '../../lambdas/store/object-store.ts';
import { PipelineExecutionError } from '../../pipeline/errors.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { listSome } from '../../pipeline/text.ts';
import { openTables } from './dependants.ts';
import { ErasureProgress } from './progress.ts';
import { scopeOf } from './scope.ts';

/**
 * Until a request is done, the earlier versions of its dependants still hold the subject. A restore
 * can drop those rows only from a table that `subjects` names.
 */
export async function requireNoErasedRowsReturn(
  lake: ObjectStore,
  plan: Plan,
  restored: readonly EntityKey[],
): Promise<void> {
  for (const { isDone, request } of await ErasureProgress.ofAll(lake)) {
    if (isDone) continue;
    const { reached } = await scopeOf(lake, plan, request, await openTables(lake, plan));
    const unnamed = reached.filter(({ isNamed }) => !isNamed).map(({ entity }) => entity.key);
    const atRisk = unnamed.filter((key) => restored.includes(key));
    if (atRisk.length === 0) continue;
    throw new PipelineExecutionError(
      `The erasure ${request.id} is pending, and a restore could bring its ${request.subject} back into ${listSome(atRisk)}. Nothing was restored.`,
      {
        suggestion: `Name those tables in subjects.${request.subject}, or fix them with run --mode full-refresh. To finish the erasure: steplake erase --resume`,
      },
    );
  }
}
