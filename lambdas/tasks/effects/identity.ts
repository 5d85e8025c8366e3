import { isDeepStrictEqual } from 'node:util';
import { PipelineConfigurationError } from '../../../pipeline/errors.ts';
import { type NodeKey, nameOf } from '../../../pipeline/names.ts';
import { type EffectPlan, type Plan, tasksOf } from '../../../pipeline/plan.ts';
import { type Ledger, PIPELINE_PARTITION } from '../../ledger/ledger.ts';
import type { Identity } from './effect-records.ts';

/**
 * The identity that an effect has, or is about to get. It refuses a change that would give the
 * same keys new ids, since every action would then be taken a second time.
 */
export async function identityOf(
  ledger: Ledger,
  plan: Plan,
  effect: EffectPlan,
  keyShape: readonly string[],
): Promise<Identity> {
  const identities = await ledger.list<Identity>(PIPELINE_PARTITION, 'identity#');
  const stored = new Map(
    identities.map(({ id, value }) => [id.slice('identity#'.length) as NodeKey, value]),
  );
  const identityFor = ({ key, renamedFrom }: EffectPlan): Identity | undefined =>
    stored.get(key) ?? (renamedFrom && stored.get(renamedFrom));

  const identity = identityFor(effect);
  if (identity && isDeepStrictEqual(identity.keyShape, keyShape)) return identity;
  if (identity) {
    throw new PipelineConfigurationError(
      `The key of ${effect.key} was ${identity.keyShape.join(', ')} and is now ${keyShape.join(', ')}. That would need new ids, and so repeat what was done.`,
      {
        suggestion:
          'Give the key its old names and types in the query, or declare a new effect with renamedFrom: null.',
      },
    );
  }

  const inUse = new Set(tasksOf(plan, 'effect').map((other) => identityFor(other)?.origin.effect));
  const orphans = [...stored]
    .filter(([, { origin }]) => !inUse.has(origin.effect))
    .map(([key]) => `'${nameOf(key)}'`);
  if (orphans.length > 0 && !effect.isNew) {
    throw new PipelineConfigurationError(
      `${effect.key} is new, and ${orphans.join(', ')} is gone. If that is a rename, new ids would repeat what was done.`,
      {
        suggestion: `Set renamedFrom: ${orphans.join(' or ')} to keep its ids, or renamedFrom: null if this is another effect.`,
      },
    );
  }
  return { origin: { pipeline: plan.name, stage: plan.stage, effect: effect.key }, keyShape };
}
