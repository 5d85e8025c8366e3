import { dot, ruleX, ruleY } from '@observablehq/plot';
import type { VNode } from 'preact';
import type { HistoryPoint } from '../../../../ops/page/model.ts';
import { count, formatCount } from '../../../../pipeline/text.ts';
import { formatBytes, formatSeconds } from '../../../display/format.ts';
import { Badge } from '../parts/badge.tsx';
import { TimeChart } from '../parts/chart.tsx';
import { countColumns } from '../parts/counts.ts';
import { DataTable } from '../parts/data-table.tsx';
import { Section } from '../parts/layout.tsx';
import { RunLink } from '../parts/links.tsx';
import { momentText } from '../parts/time.tsx';

interface Measure {
  readonly title: string;
  readonly field: 'rowsWritten' | 'rowsQuarantined' | 'seconds' | 'bytesFetched';
  readonly format: (amount: number) => string;
  readonly tick: (amount: number) => string;
}

const compact = new Intl.NumberFormat('en-US', { notation: 'compact' });
const wholeOnly = (amount: number): string =>
  Number.isInteger(amount) ? compact.format(amount) : '';

const MEASURES: readonly Measure[] = [
  { title: 'Rows written', field: 'rowsWritten', format: formatCount, tick: wholeOnly },
  { title: 'Rows quarantined', field: 'rowsQuarantined', format: formatCount, tick: wholeOnly },
  { title: 'Time', field: 'seconds', format: formatSeconds, tick: (seconds) => `${seconds} s` },
  {
    title: 'Bytes fetched',
    field: 'bytesFetched',
    format: formatBytes,
    tick: (bytes) => (Number.isInteger(bytes) ? formatBytes(bytes) : ''),
  },
];

const LEAST_MARGIN_MS = 2000;

export function History({
  points,
  hasRows,
}: {
  points: readonly HistoryPoint[];
  hasRows: boolean;
}): VNode {
  const measures = MEASURES.filter(({ field }) => hasRows || !field.startsWith('rows'));
  return (
    <Section title="Across runs">
      <div class="charts">
        {measures.map((measure) => (
          <Trend key={measure.field} measure={measure} points={points} />
        ))}
      </div>
      <p class="quiet">
        A dot is a run that succeeded, and a cross one that failed. Times are in UTC.
      </p>
      <details>
        <summary>The figures of {count(points.length, 'run')}, and what each did</summary>
        <DataTable
          rows={points}
          keyOf={({ runId }) => runId}
          columns={[
            { title: 'Run', kind: 'wide', cell: ({ runId }) => <RunLink to={runId} /> },
            { title: 'Status', cell: ({ status }) => <Badge status={status} /> },
            ...(hasRows ? countColumns((point: HistoryPoint) => point) : []),
            { title: 'Time', kind: 'number', cell: ({ seconds }) => formatSeconds(seconds) },
            {
              title: 'Fetched',
              kind: 'number',
              cell: ({ bytesFetched }) => formatBytes(bytesFetched),
            },
            { title: 'How', kind: 'wide', cell: ({ how }) => how },
          ]}
        />
      </details>
    </Section>
  );
}

function Trend({ measure, points }: { measure: Measure; points: readonly HistoryPoint[] }): VNode {
  const { title, field, format, tick } = measure;
  const x = ({ at }: HistoryPoint): Date => new Date(at);
  const times = points.map((point) => x(point).getTime());
  const [first, last] = [Math.min(...times), Math.max(...times)];
  const margin = Math.max(LEAST_MARGIN_MS, (last - first) / 30);
  const highest = Math.max(...points.map((point) => point[field]));
  const failed = points.filter(({ status }) => status.tone === 'bad');
  const marked = {
    x,
    y: field,
    title: (point: HistoryPoint) =>
      `${format(point[field])}\n${momentText(point.at)}\n${point.status.text}`,
  };
  return (
    <figure>
      <figcaption>
        {title} <span class="quiet">latest {format(points[0]?.[field] ?? 0)}</span>
      </figcaption>
      <TimeChart
        label={`${title} in each run. The highest is ${format(highest)}.`}
        span={[first - margin, last + margin]}
        data={points}
        options={() => ({
          height: 150,
          y: {
            domain: [0, highest || 1],
            nice: true,
            ticks: 3,
            grid: true,
            tickFormat: tick,
            label: null,
          },
          marks: [
            ruleY([0], { strokeOpacity: 0.4 }),
            ruleX(points, { x, y: field, stroke: 'var(--busy)', strokeOpacity: 0.45 }),
            dot(
              points.filter((point) => !failed.includes(point)),
              { ...marked, r: 3.5, fill: 'var(--busy)' },
            ),
            dot(failed, {
              ...marked,
              r: 5,
              symbol: 'times',
              stroke: 'var(--bad)',
              strokeWidth: 2.5,
            }),
          ],
        })}
      />
    </figure>
  );
}
