// What to do about a run that left work undone. The terminal, the page and the notices all ask here.

import type { ErrorRecord } from './error-record.ts';
import { StaleDataError } from './errors.ts';
import { aimCommands, paramFlags } from './suggested-commands.ts';
import { isComplete, type RunSummary } from './summary.ts';

/** A resume keeps its run's logical time and skips the loads that finished, so it sees no new data. */
export function needsNewData(error: ErrorRecord | undefined): boolean {
  return error?.name === StaleDataError.name;
}

/** Whether all that the run lacks is data that only a new run can load. */
export function needsNewRun({ entities }: RunSummary): boolean {
  const undone = entities.filter((entity) => !isComplete(entity));
  return undone.length > 0 && undone.every(({ error }) => needsNewData(error));
}

/** The command that finishes the work of a run that failed or was aborted. */
export function nextCommand(summary: RunSummary, flags: string): string {
  const { runId, mode, params, performsEffects } = summary;
  const anew = mode === 'validate' ? ' --mode validate' : '';
  const what = needsNewRun(summary) ? anew : ` --resume ${runId}`;
  return aimCommands(
    `steplake run${what}${performsEffects ? ' --perform-effects' : ''}`,
    flags + paramFlags(params),
  );
}
