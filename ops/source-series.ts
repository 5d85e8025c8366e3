import { openCurrent } from '../lambdas/lake/rename.ts';
import { Workspace } from '../lambdas/sql/workspace.ts';
import { gapsIn } from '../lambdas/tasks/health/presence.ts';
import { loadRows, pointsOf, sourcesRelation } from '../lambdas/tasks/health/readings.ts';
import { entityOf, type FeedsPlan, type Plan } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';

export interface Span {
  readonly from: number;
  readonly to: number;
}

export interface SourceSeries {
  readonly source: string;
  /** Means over equal slices of the span, so that their number does not grow with the readings. */
  readonly points: readonly {
    readonly time: number;
    readonly value: number;
    readonly live: boolean;
  }[];
  /** In its live readings. */
  readonly gaps: readonly Span[];
}

const SLICES = 240;
const WINDOWS_SHOWN = 288;
const GAPS_SHOWN = 50;

/** Each source's recent readings, up to a time in milliseconds. */
export async function sourceSeries(
  { lake, temporaryFolder: folder }: Deployment,
  plan: Plan,
  feeds: FeedsPlan,
  to: number,
): Promise<{ span: Span; series: SourceSeries[] }> {
  const table = await openCurrent(lake, entityOf(plan, feeds.from));
  return Workspace.use({ folder }, async (workspace) => {
    const { db } = workspace;
    const rows = await loadRows(workspace, feeds, table, {
      from: to - WINDOWS_SHOWN * feeds.windowSeconds * 1000,
      to,
    });
    const { from } = await db.row<{ from: number }>(
      `select least(min(at_ms), ${to - feeds.windowSeconds * 1000}) as "from" from ${rows}`,
    );
    const sliced = (live: boolean): string => `
      select source, avg(at_ms) as "time", avg(value) as value, ${live} as live from ${pointsOf(rows, `live = ${live}`)}
      group by source, floor((at_ms - ${from}) / ${(to - from) / SLICES})`;
    const points = await db.rows<SourceSeries['points'][number] & { source: string }>(
      `${sliced(true)} union all ${sliced(false)} order by "time"`,
    );

    // A reading at the span's end closes the gap of a source that is still silent.
    const heard = `(from (select distinct source, at_ms from ${rows} where live union select source, ${to} from ${sourcesRelation(feeds)}) join ${sourcesRelation(feeds)} using (source))`;
    const gaps = await db.rows<Span & { source: string }>(`
      select source, "from", "to" from (${gapsIn(feeds, heard)})
      qualify row_number() over (partition by source order by "to" - "from" desc) <= ${GAPS_SHOWN} order by "from"`);

    const series = feeds.sources.map(({ id }) => ({
      source: id,
      points: points.filter(({ source }) => source === id),
      gaps: gaps.filter(({ source }) => source === id),
    }));
    return { span: { from, to }, series };
  });
}
