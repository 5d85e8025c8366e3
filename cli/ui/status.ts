import { type EntitySummary, isComplete, type RunStatus } from '../../pipeline/summary.ts';
import type { Tone } from './html.ts';

export const RUN_TONES: Record<RunStatus, Tone> = {
  succeeded: 'green',
  failed: 'red',
  running: 'blue',
  aborted: 'yellow',
};

export function statusOf(entity: EntitySummary | undefined): { tone: Tone; text: string } {
  if (!entity) return { tone: 'grey', text: 'not in this run' };
  const { status, reason, warnings } = entity;
  if (status === 'skipped')
    return { tone: isComplete(entity) ? 'grey' : 'yellow', text: `skipped (${reason})` };
  if (status === 'succeeded' && warnings.length > 0)
    return { tone: 'yellow', text: 'succeeded, with warnings' };
  return { tone: status === 'pending' ? 'grey' : RUN_TONES[status], text: status };
}
