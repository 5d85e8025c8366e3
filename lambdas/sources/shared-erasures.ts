import { recordsUpdatesOf, sharesSubjects } from '../../pipeline/erasure-reach.ts';
import type { EntityKey } from '../../pipeline/names.ts';
import { entityOf } from '../../pipeline/plan.ts';
import { DeltaLog } from '../lake/delta-log.ts';
import type { Progress } from '../lake/table-state.ts';
import type { SourceContext } from './source.ts';

/**
 * Whether only erasures have removed rows from an incremental input, and they remove the entity's
 * own too. An entity that records its input's updates then keeps that history, and is not rebuilt.
 */
export async function sharesErasures(
  { entity, inputs }: SourceContext,
  key: EntityKey,
  consumed: Progress,
): Promise<boolean> {
  const declared = entityOf(inputs.plan, key);
  if (!sharesSubjects(entity, declared) || !recordsUpdatesOf(entity, declared)) return false;
  const { store, position, logVersion } = await inputs.table(key);
  const [read, since] = [consumed.positions?.[key], consumed.versions?.[key]];
  if (!position || !read || !since || since.log !== logVersion?.log) return false;

  const entries = await new DeltaLog(store).entries(since.version, logVersion.version);
  const erasures = entries
    .flat()
    .filter(
      ({ commitInfo }) => commitInfo?.operation === 'ERASE' && Object(commitInfo.steplake).rows > 0,
    );
  return erasures.length === position.generation - read.generation;
}
