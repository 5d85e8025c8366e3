import type { RunDetail } from '../../ops/page-data.ts';
import { nextCommand } from '../../pipeline/next-command.ts';
import type { EntitySummary, RunSummary } from '../../pipeline/summary.ts';
import { count, shellWord } from '../../pipeline/text.ts';
import { formatSeconds } from '../display/output.ts';
import { needsResume } from '../display/summary.ts';
import {
  badge,
  command,
  type HtmlContent,
  html,
  listSection,
  type Markup,
  moment,
  scale,
  section,
  type Tone,
} from './html.ts';
import { RUN_TONES, statusOf } from './status.ts';

interface Bar {
  readonly from: number;
  readonly to: number;
  readonly tone: Tone | 'wait';
  readonly label: string;
}

export function timelineView(run: RunDetail): HtmlContent {
  const { summary } = run;
  const start = Date.parse(summary.startedAt);
  const end = start + summary.durationSeconds * 1000;
  const x = scale([start, end], [0, 1000]);
  const lanes = summary.entities.map((entity) => {
    const bars = barsOf(run, entity, end).map(
      ({ from, to, tone, label }) =>
        html`<rect class="bar ${tone}" x="${x(from)}" width="${Math.max(3, x(to) - x(from))}" y="${tone === 'wait' ? 7 : 2}" height="${tone === 'wait' ? 4 : 14}"><title>${label}: ${formatSeconds((to - from) / 1000)}</title></rect>`,
    );
    const { tone, text } = statusOf(entity);
    return html`<span>${entity.entity}</span>
      ${bars.length > 0 ? html`<svg viewBox="0 0 1000 18" height="18" preserveAspectRatio="none" role="img" aria-label="Attempts of ${entity.entity}">${bars}</svg>` : html`<span>${badge(tone, text)}</span>`}
      <span class="quiet">${amountOf(entity)}</span>`;
  });
  const title = html`Run ${summary.runId} ${badge(RUN_TONES[summary.status], summary.status)}`;
  return section(
    'timeline',
    title,
    html`
    <p class="legend">${summary.mode}, pass ${summary.pass}, as of ${moment(summary.asOf)}
      <span class="key green"></span>succeeded <span class="key red"></span>failed attempt <span class="key grey"></span>wait</p>
    <div class="lanes">${lanes}<span></span><div class="axis"><span>${moment(start)}</span><span>${formatSeconds(summary.durationSeconds)}</span></div><span></span></div>`,
  );
}

function amountOf({ rowsRead, export: exported }: EntitySummary): string | false {
  if (!exported) return rowsRead > 0 && count(rowsRead, 'row');
  const { rows, upserts = 0, deletes = 0 } = exported;
  return rows === undefined ? count(upserts + deletes, 'change') : count(rows, 'row');
}

function barsOf({ starts, failures }: RunDetail, entity: EntitySummary, runEnd: number): Bar[] {
  const recorded = starts.filter((start) => start.entity === entity.entity);
  // An entity that needed no worker has only its outcome.
  const own =
    recorded.length === 0 && entity.startedAt
      ? [{ attempt: 1, startedAt: entity.startedAt }]
      : recorded;
  const end = entity.finishedAt ? Date.parse(entity.finishedAt) : runEnd;
  return own.flatMap(({ attempt, startedAt }, index): Bar[] => {
    const from = Date.parse(startedAt);
    const failure = failures.find((one) => one.entity === entity.entity && one.attempt === attempt);
    if (!failure)
      return [
        {
          from,
          to: end,
          tone: entity.status === 'succeeded' ? 'green' : statusOf(entity).tone,
          label: `Attempt ${attempt}`,
        },
      ];
    const to = Date.parse(failure.finishedAt);
    const failed: Bar = {
      from,
      to,
      tone: 'red',
      label: `Attempt ${attempt}, ${failure.error.name}`,
    };
    const next = own[index + 1];
    if (!next && entity.status !== 'running') return [failed];
    return [
      failed,
      { from: to, to: next ? Date.parse(next.startedAt) : end, tone: 'wait', label: 'Wait' },
    ];
  });
}

export function errorsView({ summary }: RunDetail, flags: string): HtmlContent {
  const items: Markup[] = summary.entities.flatMap(({ entity, error, warnings }) => [
    ...(error
      ? [
          html`<strong>${entity}</strong> ${badge('red', error.name)}<pre>${error.message}</pre>
      <details><summary>Stack</summary><pre>${error.stack}</pre></details>
      <p>${remedy(summary, entity, error.name, flags)}</p>`,
        ]
      : []),
    ...warnings.map(
      (warning) => html`<strong>${entity}</strong> ${badge('yellow', 'warning')} ${warning}`,
    ),
  ]);
  if (summary.error)
    items.unshift(html`${badge('red', summary.error.name)}<pre>${summary.error.message}</pre>`);
  if (needsResume(summary))
    items.push(html`Once the cause is mended: ${command(nextCommand(summary, flags))}`);
  return listSection('errors', 'Errors and warnings', items);
}

function remedy(summary: RunSummary, entity: string, error: string, flags: string): Markup {
  if (error === 'QualityThresholdError')
    return html`To publish the passing rows all the same: ${command(`${nextCommand(summary, flags)} --accept-below-threshold ${entity}`)}`;
  if (error === 'EffectsWaitingError')
    return html`To see what waits: ${command(`steplake effects list${flags}`)}`;
  return html`Its log: ${command(`steplake logs${flags} ${shellWord(summary.runId)} ${entity}`)}`;
}
