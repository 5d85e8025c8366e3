import { type Replayed, replayQuarantine } from '../lambdas/step/replay.ts';
import type { Log } from '../pipeline/log.ts';
import type { EntityKey } from '../pipeline/names.ts';
import { type GivenParams, requireParams, withParams } from '../pipeline/params.ts';
import { findEntity } from '../pipeline/selection.ts';
import { type Deployment, newExecutionName } from './deployment.ts';

export interface ReplayOptions {
  readonly params?: GivenParams;
  /** Releases the rows even if a guard would refuse them. */
  readonly force?: boolean;
  readonly log: Log;
}

/** Checks an entity's quarantined rows against today's rules, and releases those that pass. */
export async function replayEntity(
  deployment: Deployment,
  name: string,
  { params, force, log }: ReplayOptions,
): Promise<Replayed & { readonly entity: EntityKey }> {
  const plan = await deployment.plan();
  const bindings = requireParams(plan, params);
  const entity = withParams(findEntity(plan, name), bindings);
  const replayed = await replayQuarantine({
    lake: deployment.lake,
    temporaryFolder: deployment.temporaryFolder,
    plan,
    entity,
    bindings,
    replayId: `replay-${newExecutionName()}`,
    force,
    log,
  });
  return { entity: entity.key, ...replayed };
}
