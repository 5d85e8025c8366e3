import { type EffectHistory, hasChanged } from '../lambdas/tasks/effects/effect-history.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import type { Finding } from './effect-findings.ts';
import type { EffectView } from './effect-views.ts';

const NEEDS_NEW_IDENTITY =
  'To do it anew would need a new identity, and an id is its key for ever.';

/** Why a run that finds this would make no call for an admitted key. */
export function refusalIn(
  { rows, problem }: Finding,
  effectId: string,
  history: EffectHistory,
): PipelineConfigurationError | undefined {
  if (problem) return refused(effectId, 'would not be attempted, as a run refuses', problem);
  const row = rows.get(effectId);
  const giveUp = `steplake effects resolve ${effectId} --as failed`;
  if (!row)
    return refused(
      effectId,
      'stands for a row that the query no longer gives, so no run would attempt it.',
      `Put the row back. If the key still waits, you can give it up with: ${giveUp}`,
    );
  if (!hasChanged(history, row.rowHash)) return undefined;
  return refused(
    effectId,
    `stands for a row that has changed since its first attempt. ${NEEDS_NEW_IDENTITY}`,
    `Put the row back, or give it a new key. If this key still waits, then run: ${giveUp}`,
  );
}

export function notToAttempt(
  effectId: string,
  status: EffectView['status'],
  verb: string,
): PipelineConfigurationError {
  if (status === 'ambiguous')
    return refused(
      effectId,
      'may have taken place.',
      `Find out, then: steplake effects resolve ${effectId} --as …`,
    );
  if (status === 'not-attempted' || status === 'under-way')
    return refused(effectId, `is ${status}, so there is nothing to ${verb}.`);
  return refused(
    effectId,
    `is settled (${status}). ${NEEDS_NEW_IDENTITY}`,
    'Give the row a new key.',
  );
}

export function refused(
  effectId: string,
  why: string,
  suggestion?: string,
): PipelineConfigurationError {
  return new PipelineConfigurationError(`Effect ${effectId} ${why}`, { suggestion });
}
