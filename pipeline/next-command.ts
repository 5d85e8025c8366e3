// What to do about a run that left work undone. The terminal, the page and the notices all ask here.

import type { ErrorRecord } from './error-record.ts';
import { StaleDataError } from './errors.ts';
import { FRESHNESS } from './names.ts';
import { aimCommands, paramFlags } from './suggested-commands.ts';
import { type EntitySummary, isComplete, type RunSummary } from './summary.ts';

/** A resume keeps its run's logical time and skips the loads that finished, so it sees no new data. */
export function needsNewData(error: ErrorRecord | undefined): boolean {
  return error?.name === StaleDataError.name;
}

/** Whether all that a run's entities lack is data that only a new run can load. */
export function lacksOnlyNewData(
  entities: readonly Pick<EntitySummary, 'status' | 'reason' | 'error'>[],
): boolean {
  const causes = entities.filter((entity) => !isComplete(entity) && entity.reason !== 'upstream');
  return causes.length > 0 && causes.every(({ error }) => needsNewData(error));
}

/** Loads the tables that declare `freshness`, and measures them. It performs no effect. */
export const MEASURE_FRESHNESS = `steplake run --select +${FRESHNESS}`;

/** The command that finishes the work of a run that failed or was aborted. */
export function nextCommand(summary: RunSummary, flags: string): string {
  const { runId, params, performsEffects } = summary;
  const command = lacksOnlyNewData(summary.entities)
    ? newRunCommand(summary, flags)
    : `steplake run --resume ${runId}${performsEffects ? ' --perform-effects' : ''}`;
  return aimCommands(command, flags + paramFlags(params));
}

/** The new run writes and performs nothing that the failed one was told to leave alone. */
function newRunCommand({ mode, partial, performsEffects }: RunSummary, flags: string): string {
  const command = partial ? MEASURE_FRESHNESS : 'steplake run';
  if (mode === 'validate') return `${command} --mode validate`;
  if (partial) return command;
  if (performsEffects) return `${command} --perform-effects`;
  // Only a stack performs effects without being told to.
  return performsEffects === false && flags.includes(' --stack ')
    ? `${command} --no-perform-effects`
    : command;
}
