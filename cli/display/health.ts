import type { HealthAttention } from '../../ops/health-attention.ts';
import {
  type Backfill,
  describeBand,
  describeSource,
  type HealthReport,
  type Indicators,
  isPending,
  LIGHT_NAMES,
  type SourceHealth,
} from '../../pipeline/health.ts';
import { formatCount } from '../../pipeline/text.ts';
import { formatReading } from './format.ts';
import { paint } from './output.ts';
import { printable } from './printable.ts';
import { formatTable } from './table.ts';

export function formatHealth(report: HealthReport, attention: readonly HealthAttention[]): string {
  const { pipeline, asOf, current, whyNotCurrent, indicators, explanations, freshness } = report;
  if (!asOf)
    return whyNotCurrent
      ? `No run has judged the feeds of ${pipeline} yet.`
      : `No run of ${pipeline} has judged feeds or freshness. See docs/feeds.md for how to declare them.`;

  const headline = current
    ? `${pipeline}, as of ${asOf}`
    : paint('red', `${pipeline} is NOT CURRENT. The view is as of ${report.stale_since_utc}.`);
  const lights = (Object.keys(indicators ?? {}) as (keyof Indicators)[]).map((name) => {
    const light = (indicators as Indicators)[name];
    return `${paint(light, `● ${light.padEnd(6)}`)}  ${LIGHT_NAMES[name].padEnd(19)}  ${printable(explanations?.[name] ?? '')}`;
  });
  const sources = Object.entries(report.sources);
  const types = Object.entries(report.types);
  const pending = report.backfills.filter(isPending);
  return [
    headline,
    lights.join('\n'),
    sources.length > 0 && formatSources(sources),
    types.length > 0 &&
      formatTable(
        [
          { title: 'type', cell: ([type]) => type },
          { title: 'value', right: true, cell: ([, { value }]) => formatReading(value) },
          { title: 'band', cell: ([, { band }]) => (band ? describeBand(band) : 'none') },
          { title: 'window', cell: ([, { windowStart }]) => windowStart ?? '' },
          {
            title: 'alerts',
            cell: ([, { alertsSuspended }]) =>
              alertsSuspended || report.mode === 'failing' ? 'suspended' : 'on',
          },
          { title: 'stale since', cell: ([, { stale_since_utc }]) => stale_since_utc ?? '' },
        ],
        types,
      ),
    pending.length > 0 && formatBackfills(pending),
    freshness.length > 0 &&
      formatTable(
        [
          { title: 'table', cell: ({ entity }) => entity },
          { title: 'freshness', cell: ({ status }) => status },
          { title: 'latest data', cell: ({ latestAt }) => latestAt ?? 'none' },
          {
            title: 'minutes old',
            right: true,
            cell: ({ ageMinutes }) => (ageMinutes === undefined ? '' : formatCount(ageMinutes)),
          },
        ],
        freshness,
      ),
    ...attention.map(formatAttention),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function formatAttention({ level, title, details, steps }: HealthAttention): string {
  const lines = [
    ...details,
    ...steps.map(({ why, command }) => (command ? `${why}: ${command}` : `${why}.`)),
  ];
  const mark = paint(level === 'error' ? 'red' : 'yellow', `${level}:`);
  return [`${mark} ${printable(title)}`, ...lines.map((line) => `  ${printable(line)}`)].join('\n');
}

/** A source that no run has checked has only its type. */
export function formatSources(
  sources: readonly (readonly [string, SourceHealth | Pick<SourceHealth, 'type'>])[],
): string {
  return formatTable(
    [
      { title: 'source', cell: ([id]) => id },
      { title: 'type', cell: ([, { type }]) => type },
      {
        title: 'state',
        cell: ([, one]) => ('band' in one ? describeSource(one) : 'not checked yet'),
      },
      { title: 'band', cell: ([, one]) => ('band' in one ? describeBand(one.band) : '') },
      {
        title: 'last reading',
        cell: ([, one]) => ('band' in one ? (one.lastReadingAt ?? 'none') : ''),
      },
    ],
    sources,
  );
}

export function formatBackfills(backfills: readonly Backfill[]): string {
  return formatTable(
    [
      { title: 'backfill', cell: ({ id }) => id },
      { title: 'source', cell: ({ source }) => source },
      { title: 'from', cell: ({ from }) => from },
      { title: 'to', cell: ({ to }) => to },
      { title: 'status', cell: ({ status }) => status },
      {
        title: 'rows',
        right: true,
        cell: ({ result }) => (result ? formatCount(result.rows) : ''),
      },
      { title: 'why', cell: ({ reason }) => reason ?? '' },
    ],
    backfills,
  );
}
