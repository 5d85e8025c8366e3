import type { HeldRows } from '../../ops/quarantine-report.ts';
import { truncate } from '../../pipeline/error-record.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import { percent } from '../../pipeline/text.ts';
import { formatCount, formatSeconds } from '../display/output.ts';
import { command, type HtmlContent, html, type Markup, scale, section, table } from './html.ts';
import { RUN_TONES } from './status.ts';

const HEIGHT = 64;
const PITCH = 16;

/** With `linked`, each bar leads to its run. */
export function trendsView(runs: readonly RunSummary[], linked: boolean): HtmlContent {
  const chart = (
    title: string,
    measure: (run: RunSummary) => number | undefined,
    format: (value: number) => string,
  ): Markup => {
    const most = Math.max(0, ...runs.map((run) => measure(run) ?? 0));
    const height = scale([0, most || 1], [2, HEIGHT]);
    const bars = runs.toReversed().map((run, index) => {
      const value = measure(run);
      const bar = html`<rect class="bar ${value === undefined ? 'grey' : RUN_TONES[run.status]}" x="${index * PITCH}" y="${HEIGHT - height(value ?? 0)}" width="${PITCH - 3}" height="${height(value ?? 0)}">
        <title>${run.runId} ${run.status}: ${value === undefined ? 'no rows' : format(value)}</title></rect>`;
      return linked ? html`<a href="?run=${encodeURIComponent(run.runId)}">${bar}</a>` : bar;
    });
    const latest = runs[0] && measure(runs[0]);
    return html`<figure><figcaption>${title} <span class="quiet">${latest !== undefined && `latest ${format(latest)}, `}highest ${format(most)}</span></figcaption>
      <svg width="${runs.length * PITCH}" height="${HEIGHT}" aria-label="${title} of each run, the oldest first">${bars}</svg></figure>`;
  };
  return (
    runs.length > 0 &&
    section(
      'trends',
      'Recent runs',
      html`<div class="charts">
    ${chart('Duration', ({ durationSeconds }) => durationSeconds, formatSeconds)}${chart('Pass rate', passRateOf, (rate) => `${rate}%`)}</div>`,
    )
  );
}

/** From the entities' own rates, which count the rows of a refused step too. */
function passRateOf({ entities, totals }: RunSummary): number | undefined {
  const passed = entities.reduce(
    (sum, { rowsRead, passRate }) => sum + Math.round((rowsRead * (passRate ?? 0)) / 100),
    0,
  );
  return totals.rowsRead > 0 ? percent(passed, totals.rowsRead) : undefined;
}

export function quarantineView(held: readonly HeldRows[], flags: string): HtmlContent {
  const reasons = table(
    {
      Entity: ({ entity }) => entity,
      Reason: ({ reason }) => reason,
      Rows: ({ rows }) => formatCount(rows),
      Example: ({ samples }) => html`<code>${truncate(JSON.stringify(samples[0]), 240)}</code>`,
    },
    held,
  );
  return (
    held.length > 0 &&
    section(
      'quarantine',
      'Quarantine',
      html`${reasons}<p>Once a rule is mended: ${command(`steplake quarantine replay${flags} ${held[0]?.entity}`)}</p>`,
    )
  );
}
