import { dot, line, rect } from '@observablehq/plot';
import type { VNode } from 'preact';
import type { FeedsView, Status } from '../../../../ops/page/model.ts';
import type { SourceSeries, Span } from '../../../../ops/source-series.ts';
import {
  describeBand,
  describeSource,
  type HealthReport,
  type SourceHealth,
} from '../../../../pipeline/health.ts';
import { count } from '../../../../pipeline/text.ts';
import { formatSeconds } from '../../../display/format.ts';
import { Badge } from '../parts/badge.tsx';
import { TimeChart } from '../parts/chart.tsx';
import { Section } from '../parts/layout.tsx';
import { momentText } from '../parts/time.tsx';

type Point = SourceSeries['points'][number];

export function Sources({
  health,
  readings,
}: Required<Pick<FeedsView, 'health' | 'readings'>>): VNode {
  return (
    <Section title="Sources">
      <p class="quiet">
        The line is the live readings, and a shaded band is a gap in them. Rings are readings that a
        gap backfill brought. Times are in UTC.
      </p>
      <div class="charts">
        {readings.series.map((series) => (
          <Source key={series.source} series={series} span={readings.span} health={health} />
        ))}
      </div>
    </Section>
  );
}

function statusOf(source: SourceHealth, current: boolean): Status {
  const text = `${describeSource(source)}${current ? '' : ' when last checked'}`;
  if (!source.online) return { tone: 'bad', text };
  return { tone: source.flags.length > 0 || !current ? 'warning' : 'good', text };
}

function Source({
  series,
  span,
  health,
}: {
  series: SourceSeries;
  span: Span;
  health: HealthReport;
}): VNode {
  const { source, points, gaps } = series;
  const state = Object.hasOwn(health.sources, source) ? health.sources[source] : undefined;
  const live = points.filter((point) => point.live);
  const stretchOf = ({ time }: Point): number => gaps.filter(({ from }) => from <= time).length;
  const describeGap = ({ from, to }: Span): string =>
    `No live readings for ${formatSeconds((to - from) / 1000)} from ${momentText(from)}`;
  return (
    <figure>
      <figcaption>
        {source} {state && <Badge status={statusOf(state, health.current)} />}
        {state && (
          <div class="quiet">
            Measures {state.type}, with {describeBand(state.band)}
            {state.owner && `. Owner: ${state.owner}`}
          </div>
        )}
      </figcaption>
      <TimeChart
        label={[
          `Readings of ${source}, with ${count(gaps.length, 'gap')}`,
          ...gaps.map(describeGap),
        ].join('. ')}
        span={[span.from, span.to]}
        data={series}
        options={() => ({
          height: 140,
          y: { nice: true, ticks: 3, grid: true, label: null },
          marks: [
            rect(gaps, {
              x1: 'from',
              x2: 'to',
              fill: 'var(--warning)',
              fillOpacity: 0.16,
              title: describeGap,
            }),
            line(live, { x: 'time', y: 'value', z: stretchOf, stroke: 'var(--busy)' }),
            dot(
              points.filter((point) => !point.live),
              { x: 'time', y: 'value', r: 2.2, stroke: 'var(--accent)' },
            ),
          ],
        })}
      />
    </figure>
  );
}
