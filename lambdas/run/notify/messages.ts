// The words in which people are told how a run ended. These are pure functions.

import { type ErrorRecord, truncate } from '../../../pipeline/error-record.ts';
import { FRESHNESS } from '../../../pipeline/names.ts';
import { MEASURE_FRESHNESS, nextCommand } from '../../../pipeline/next-command.ts';
import { DEFAULT_STAGE } from '../../../pipeline/params.ts';
import { aimCommands } from '../../../pipeline/suggested-commands.ts';
import { type EntitySummary, isComplete, type RunSummary } from '../../../pipeline/summary.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import type { OpenFailure } from './open-failures.ts';

// Together these keep a message below 4,000 characters, which Slack shows whole.
const LINES_SHOWN = 5;
const LINE_LENGTH = 500;

type Named = Pick<RunSummary, 'pipeline' | 'stage'>;

export function failedMessage(run: RunSummary, flags: string): string {
  const failed = run.entities.filter(({ status }) => status === 'failed');
  const skipped = run.entities.filter((one) => one.status === 'skipped' && !isComplete(one));
  const [first] = skipped;
  return [
    headline(run, `run ${run.runId} ${run.status === 'aborted' ? 'was aborted' : 'failed'}`),
    ...someLines(failed.map(({ entity, error }) => `${entity}: ${causeOf(error)}`)),
    ...(run.error ? someLines([`Its execution ended with ${causeOf(run.error)}`]) : []),
    ...(first ? [`Not done: ${namesOf(skipped)}.`] : []),
    ...(first && failed.length === 0 ? someLines([`${first.entity}: ${first.cause}`]) : []),
    `To see more: steplake show${flags} ${run.runId}`,
    `Once the cause is fixed: ${nextCommand(run, flags)}`,
  ].join('\n');
}

export function notStartedMessage(
  pipeline: Named,
  execution: string,
  error: ErrorRecord,
  flags: string,
): string {
  return [
    headline(pipeline, `execution ${execution} failed before its run began`),
    ...someLines([aimCommands(causeOf(error), flags)]),
    `Once the cause is fixed: steplake run${flags}`,
  ].join('\n');
}

export function recoveredMessage(
  run: RunSummary,
  { mended, open }: { mended: readonly OpenFailure[]; open: readonly OpenFailure[] },
  flags: string,
): string | undefined {
  if (mended.length === 0) return undefined;
  const failedRuns = listSome([...new Set(mended.map(({ runId }) => runId))]);
  const [oldest] = open;
  return [
    headline(run, `${oldest ? 'partly recovered' : 'recovered'} in run ${run.runId}`),
    `Done now: ${namesOf(mended) || 'the work'}, left undone by ${failedRuns}.`,
    ...(oldest
      ? [
          `Still not done: ${namesOf(open) || `run ${oldest.runId}`}.`,
          `To go on: ${aimCommands(oldest.entity === FRESHNESS ? MEASURE_FRESHNESS : `steplake run --resume ${oldest.runId}`, flags)}`,
        ]
      : []),
  ].join('\n');
}

export function warningMessage(run: RunSummary, flags: string): string | undefined {
  const warnings = run.entities.flatMap(warningsOf);
  if (warnings.length === 0) return undefined;
  return [
    headline(run, `run ${run.runId} has ${count(warnings.length, 'warning')}`),
    ...someLines(warnings),
    `To see more: steplake show${flags} ${run.runId}`,
  ].join('\n');
}

/** An entity with a checkpoint repeats the warnings of an earlier pass, which has sent them. */
function warningsOf({ entity, reason, warnings }: EntitySummary): string[] {
  return reason === 'checkpoint' ? [] : warnings.map((warning) => `${entity}: ${warning}`);
}

function headline({ pipeline, stage }: Named, what: string): string {
  return `steplake ${pipeline}${stage === DEFAULT_STAGE ? '' : ` (${stage})`}: ${what}.`;
}

function causeOf(error: ErrorRecord | undefined): string {
  return `${error?.name}: ${error?.message}`;
}

function namesOf(items: readonly { entity?: string }[]): string {
  return listSome([...new Set(items.flatMap(({ entity }) => entity ?? []))]);
}

/** Users' text is kept to one line, so that it cannot pass for a line of ours, such as a command. */
function someLines(texts: readonly string[]): string[] {
  const lines = texts
    .slice(0, LINES_SHOWN)
    .map((text) => `• ${truncate(text, LINE_LENGTH).replace(/[\s\p{Cc}]+/gu, ' ')}`);
  return texts.length > LINES_SHOWN
    ? [...lines, `• and ${texts.length - LINES_SHOWN} more`]
    : lines;
}
