import { createLogUpdate } from 'log-update';
import type { Log, LogEntry } from '../../pipeline/log.ts';
import type { EntitySummary, RunSummary } from '../../pipeline/summary.ts';
import { formatCount } from '../../pipeline/text.ts';
import { formatSeconds } from './format.ts';
import { aimed, formatProgress, paint } from './output.ts';
import { printable } from './printable.ts';
import { noteShown } from './shown-errors.ts';
import { statusColumn } from './summary.ts';
import { formatTable } from './table.ts';

/** Shows a run on standard error while it lasts. */
export interface ProgressDisplay {
  readonly log: Log;
  /** Absent when no progress is drawn, so that the caller need not fetch the summary. */
  readonly update?: (summary: RunSummary) => void;
  readonly end: () => void;
}

const { stderr } = process;
const COLOURS = { info: 'dim', warn: 'yellow', error: 'red' } as const;

function toLine(entry: LogEntry): string {
  noteShown(entry);
  const time = new Date().toISOString().slice(11, 19);
  return `${time} ${paint(COLOURS[entry.level], entry.level.padEnd(5), stderr)} ${printable(aimed(formatProgress(entry)))}\n`;
}

export function startProgress(quiet: boolean): ProgressDisplay {
  if (quiet) return { log: () => {}, end: () => {} };
  if (!stderr.isTTY || process.env.TERM === 'dumb')
    return { log: (entry) => stderr.write(toLine(entry)), end: () => {} };

  // Hiding the cursor would install a signal handler that ends the process on Ctrl-C.
  const redraw = createLogUpdate(stderr, { showCursor: true });
  let registry = '';
  return {
    log: (entry) => {
      redraw.clear();
      stderr.write(toLine(entry));
      if (registry) redraw(registry);
    },
    update: ({ entities }) => {
      registry = formatBoard(entities);
      redraw(registry);
    },
    end: () => redraw.clear(),
  };
}

/** A line per entity. When they outnumber the terminal's rows, those at work come first. */
function formatBoard(entities: readonly EntitySummary[]): string {
  const room = Math.max(3, (stderr.rows || 24) - 5);
  const urgency = ({ status }: EntitySummary): number =>
    ['pending', 'failed', 'running'].indexOf(status);
  const shown =
    entities.length > room
      ? entities.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, room)
      : entities;
  const table = formatTable<EntitySummary>(
    [
      { title: 'entity', cell: ({ entity }) => entity },
      statusColumn(stderr),
      { title: 'attempt', right: true, cell: ({ attempts }) => String(attempts || '') },
      {
        title: 'time',
        right: true,
        cell: (e) => (e.attempts ? formatSeconds(e.durationSeconds) : ''),
      },
      {
        title: '',
        cell: (e) =>
          e.status === 'succeeded'
            ? `${formatCount(e.rowsWritten)} written`
            : e.status === 'running'
              ? (e.cause ?? '')
              : '',
      },
    ],
    shown,
  );
  const settled = entities.filter(
    ({ status }) => status !== 'pending' && status !== 'running',
  ).length;
  return `\n${table}\n${settled} of ${entities.length} settled`;
}
