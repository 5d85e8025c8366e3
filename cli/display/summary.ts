import { type ErrorRecord, formatUserTrace } from '../../pipeline/error-record.ts';
import { lacksOnlyNewData, nextCommand } from '../../pipeline/next-command.ts';
import { DEFAULT_STAGE } from '../../pipeline/params.ts';
import {
  describeWork,
  type EntitySummary,
  isComplete,
  type RunSummary,
} from '../../pipeline/summary.ts';
import { count, formatCount, listSome } from '../../pipeline/text.ts';
import { formatBytes, formatSeconds } from './format.ts';
import { paint } from './output.ts';
import { printable } from './printable.ts';
import { isShownAbove } from './shown-errors.ts';
import { formatTable, type TableColumn } from './table.ts';

const COLOURS = {
  succeeded: 'green',
  failed: 'red',
  running: 'cyan',
  pending: 'dim',
  aborted: 'yellow',
} as const;

const FOR_TASKS_TOO = ['tries', 'fetched', 'time'];

export function statusColumn(stream: NodeJS.WriteStream): TableColumn<EntitySummary> {
  return {
    title: 'status',
    cell: (entity) => {
      const { status, reason } = entity;
      const note = reason ?? (status === 'succeeded' && hasWarning(entity) ? 'warning' : undefined);
      return note ? `${status} (${note})` : status;
    },
    paint: (text, entity) => {
      const skipped = isComplete(entity) ? 'dim' : 'yellow';
      return paint(entity.status === 'skipped' ? skipped : COLOURS[entity.status], text, stream);
    },
  };
}

function hasWarning({ quality, effects, warnings }: EntitySummary): boolean {
  const hasFailedKeys = effects && (Boolean(effects.failed) || warnings.length > 0);
  return hasFailedKeys || quality === 'warning';
}

function figure(
  title: string,
  cell: (entity: EntitySummary) => string,
): TableColumn<EntitySummary> {
  return {
    title,
    right: true,
    cell: (entity) =>
      (entity.attempts > 0 || entity.rowsRead > 0) &&
      (entity.table || FOR_TASKS_TOO.includes(title))
        ? cell(entity)
        : '',
  };
}

/** `flags` are those that point a suggested command at the same pipeline. */
export function formatSummary(summary: RunSummary, flags: string): string {
  const { runId, status, entities, totals } = summary;
  const table = formatTable(
    [
      { title: 'entity', cell: ({ entity }) => entity },
      statusColumn(process.stdout),
      { title: 'write', cell: ({ writeMode }) => writeMode ?? '' },
      figure('tries', ({ attempts }) => String(attempts)),
      figure('read', ({ rowsRead }) => formatCount(rowsRead)),
      figure('written', ({ rowsWritten }) => formatCount(rowsWritten)),
      figure('quarantined', ({ rowsQuarantined }) => formatCount(rowsQuarantined)),
      figure('passed', ({ passRate }) => (passRate === null ? '' : `${passRate}%`)),
      figure('fetched', ({ bytesFetched }) => formatBytes(bytesFetched)),
      figure('time', ({ durationSeconds }) => formatSeconds(durationSeconds)),
      figure('rows/s', ({ rowsPerSecond }) => formatCount(rowsPerSecond)),
    ],
    entities,
  );

  const pass = summary.pass > 1 ? `, pass ${summary.pass}` : '';
  const stage = summary.stage === DEFAULT_STAGE ? '' : `stage ${summary.stage}, `;
  const written = summary.mode === 'validate' ? 'would be written' : 'written';
  const closing = [
    `Run ${runId} ${paint(COLOURS[status], status)} (${stage}${summary.mode}${pass}, ${formatSeconds(summary.durationSeconds)}): ${formatCount(totals.succeeded)} succeeded, ${formatCount(totals.failed)} failed, ${formatCount(totals.skipped)} skipped.`,
    `${count(totals.rowsRead, 'row')} read, ${formatCount(totals.rowsWritten)} ${written}, ${formatCount(totals.rowsQuarantined)} quarantined${totals.rowsErased ? `, ${formatCount(totals.rowsErased)} dropped as erased` : ''}.`,
    ...(entities.some(({ reason }) => reason === 'deadline') ? ['It reached its deadline.'] : []),
    ...(summary.error ? [printable(`${summary.error.name}: ${summary.error.message}`)] : []),
    ...(needsResume(summary) ? [nextStepHint(summary, flags)] : []),
  ];
  const notes = printable(entities.flatMap(notesOn).join('\n'));
  return [summary.note ?? table, notes, closing.join('\n')].filter(Boolean).join('\n\n');
}

export function needsResume({ status }: RunSummary): boolean {
  return status === 'failed' || status === 'aborted';
}

export function nextStepHint(summary: RunSummary, flags: string): string {
  const lead = lacksOnlyNewData(summary.entities)
    ? 'A resume would not load new data. Once it has arrived, start a new run'
    : 'Resume it with';
  return `${lead}: ${nextCommand(summary, flags)}`;
}

function describeError(entity: string, error: ErrorRecord): string {
  const [first, ...rest] = error.message.split('\n');
  const headline = `${error.name}: ${first}`;
  if (isShownAbove(entity, error))
    return rest.length > 0 ? `${headline} (The full message is above.)` : headline;
  const trace = formatUserTrace(error);
  return [headline, ...rest, ...(trace ? trace.split('\n') : [])].join('\n  ');
}

/** Where the notes tell of failures and the status does not, this says how both are true. */
function whyNotFailed(summary: EntitySummary): string[] {
  const { entity, effects, quality } = summary;
  if (!isComplete(summary) || summary.reason === 'listed' || !hasWarning(summary)) return [];
  if (effects)
    return [
      'It counts as succeeded because no key is left to try. A key that fails for good fails only the pass that tried it.',
    ];
  return entity.startsWith('check:') && quality === 'warning'
    ? ["It counts as succeeded because its severity is 'warn'."]
    : [];
}

function notesOn(summary: EntitySummary): string[] {
  const {
    entity,
    error,
    reason,
    cause,
    warnings,
    skippedFiles,
    effects,
    handoff,
    health,
    engine,
    spark,
  } = summary;
  // An effect that failed before its first call has an empty tally, but it does have work left.
  const hasTally = effects && (!error || Object.keys(effects).length > 0);
  const notes = [
    ...(hasTally || summary.export || handoff || health ? [describeWork(entity, summary)] : []),
    ...(error ? [describeError(entity, error)] : []),
    ...(reason === 'upstream' ||
    reason === 'superseded' ||
    reason === 'removed' ||
    reason === 'listed'
      ? [`skipped, because ${cause}`]
      : []),
    ...(summary.status === 'running' && cause ? [cause] : []),
    ...(engine
      ? [
          `ran on engine ${engine.id}${engine.failovers > 0 ? `, after ${count(engine.failovers, 'failover')}` : ''}`,
        ]
      : []),
    ...(spark
      ? [`Spark job ${spark.jobId} (${spark.applicationId}) took ${formatSeconds(spark.seconds)}`]
      : []),
    ...warnings,
    ...whyNotFailed(summary),
    ...(skippedFiles ? [`left out with steplake skip: ${listSome(skippedFiles)}`] : []),
  ];
  return notes.map((note) => `${entity}: ${note}`);
}
