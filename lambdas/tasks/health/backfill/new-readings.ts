import type { Backfill, BackfillResult } from '../../../../pipeline/health.ts';
import { literal } from '../../../../pipeline/sql.ts';
import type { Table } from '../../../lake/table.ts';
import type { CheckedBatch } from '../../../write/rules.ts';
import type { FeedsContext } from '../feeds-context.ts';
import { loadRows, pointsOf, readingOf } from '../readings.ts';
import { iso } from '../state.ts';

const CONFLICTS_SHOWN = 5;

/** Keeps the passing rows that fill the gap. Where the table has a reading for that time, it stands. */
export async function newReadings(
  { workspace, feeds }: FeedsContext,
  table: Table,
  { source, from, to }: Backfill,
  all: CheckedBatch,
): Promise<{ checked: CheckedBatch; result: BackfillResult }> {
  const every = (feeds.sources.find(({ id }) => id === source)?.everySeconds ?? 0) * 1000;
  const span = { from: Math.floor(Date.parse(from) - every), to: Date.parse(to) };
  const stored = pointsOf(
    await loadRows(workspace, feeds, table, span),
    `source = ${literal(source)}`,
  );
  const { at, value } = readingOf(feeds);
  const sorted = await workspace.table(
    'sorted',
    `
    select arriving.*,
      coalesce(stored.value, first(__value) over rivals) as __kept,
      case when __reasons is not null then 'quarantined'
        when (__at between ${span.from} and ${span.to}) is not true then 'outside'
        when stored.value is null and row_number() over rivals = 1 then 'new'
        when __value is not distinct from __kept then 'duplicate'
        else 'conflict' end as __fate
    from (select *, ${at} as __at, ${value} as __value from ${all.table}) as arriving
      left join ${stored} as stored on stored.at_ms = __at
    window rivals as (partition by __at, __reasons is null order by __value)`,
  );

  const fated = (fate: string): string => `filter (__fate = '${fate}')`;
  const { first, last, ...counts } = await workspace.db.row<
    Omit<BackfillResult, 'conflictExamples'> & { first: number | null; last: number | null }
  >(`
    select count(*) ${fated('new')} as "rows", count(*) ${fated('quarantined')} as quarantined, count(*) ${fated('duplicate')} as duplicates,
      count(*) ${fated('conflict')} as conflicts, count(*) ${fated('outside')} as outside,
      min(__at) ${fated('new')} as first, max(__at) ${fated('new')} as last
    from ${sorted}`);
  const examples = await workspace.db.rows<{ time: number; kept: number; dropped: number }>(`
    select __at as "time", __kept as kept, __value as dropped from ${sorted} where __fate = 'conflict' order by all limit ${CONFLICTS_SHOWN}`);

  return {
    checked: {
      ...all,
      table: await workspace.table(
        'entering',
        `from ${sorted} where __fate in ('new', 'quarantined')`,
      ),
      rowsRead: counts.rows + counts.quarantined,
    },
    result: {
      ...counts,
      conflictExamples: examples.map(({ time, ...values }) => ({ at: iso(time), ...values })),
      ...(first !== null && last !== null && { firstAt: iso(first), lastAt: iso(last) }),
    },
  };
}
