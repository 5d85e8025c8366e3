import { SEQ } from '../../../pipeline/names.ts';
import type { FeedsPlan } from '../../../pipeline/plan.ts';
import type { Table } from '../../lake/table.ts';
import { rangeOf } from '../../sql/bounds.ts';
import type { Database } from '../../sql/database.ts';
import { prune } from '../../sql/prune.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { loadRows, STANDING_VALUE } from './readings.ts';
import type { FeedsState, SourceState } from './state.ts';

/** Over how many windows the spread of a source's peers is measured. */
export const SPREAD_WINDOWS = 10;

/** The live readings that one judgement looks at. */
export interface Survey {
  readonly db: Database;
  readonly feeds: FeedsPlan;
  /** The logical time, less the latency, in milliseconds. */
  readonly now: number;
  /**
   * A table with one row per `source` and `at_ms`. It has the `value` that stands, its `variants`,
   * the most `copies` in one delivery, and how many rows are `fresh` and `duplicates`.
   */
  readonly points: string;
  readonly before: ReadonlyMap<string, SourceState>;
}

/** Reads what is new since the last judgement, and as much before it as the signs need. */
export async function survey(
  workspace: Workspace,
  feeds: FeedsPlan,
  table: Table,
  now: number,
  earlier: FeedsState | undefined,
  openGaps: readonly { from: string; to: string }[],
): Promise<Survey> {
  const { to, position } = earlier?.judged ?? {};
  const since = to ? Date.parse(to) : -Infinity;
  // A rebuild stamps every row anew, and then only their times tell which are new.
  const continues =
    position?.tableId === table.position?.tableId &&
    position?.generation === table.position?.generation;
  const seq = position && continues ? position.seq : Number.MAX_SAFE_INTEGER;

  const { files = [], columns = [] } = table.content ?? {};
  const newer = await prune(workspace.db, columns, files, [{ column: SEQ, min: seq + 1 }]);
  const earliest = newer.reduce(
    (least, file) => Math.min(least, rangeOf(file, columns, feeds.columns.time).min),
    since,
  );
  const refilled = openGaps
    .filter((gap) => Date.parse(gap.to) > earliest)
    .map((gap) => Date.parse(gap.from));
  const from = Math.min(earliest - lookBack(feeds), ...refilled);
  const rows = await loadRows(workspace, feeds, table, { from, to: now });

  const isFresh = to ? `seq > ${seq} or at_ms > ${since}` : 'true';
  const points = await workspace.table(
    'points',
    `
    select source, at_ms, ${STANDING_VALUE} as value, count(distinct value) as variants, max(copies) as copies,
      count(*) filter (${isFresh}) as fresh, least(fresh, count(*) - variants) as duplicates
    from (select *, count(*) over (partition by source, at_ms, seq, file) as copies from ${rows} where live)
    group by source, at_ms`,
  );
  return {
    db: workspace.db,
    feeds,
    now,
    points,
    before: new Map(earlier?.sources.map((source) => [source.id, source])),
  };
}

function lookBack({ sources, windowSeconds, thresholds }: FeedsPlan): number {
  const { flat, divergence, repeat, ingestRate, offline } = thresholds;
  const slowest = Math.max(...sources.map(({ everySeconds }) => everySeconds));
  // A flat stretch is compared with as long a stretch before it.
  const windows =
    Math.max(2 * flat.windows, divergence.windows + SPREAD_WINDOWS, ingestRate.windows) + 2;
  return (
    1000 *
    Math.max(
      windows * Math.max(windowSeconds, slowest),
      Math.max(repeat.readings, offline.intervals) * slowest,
    )
  );
}
