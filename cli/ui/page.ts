import { createHash } from 'node:crypto';
import { healthAttention } from '../../ops/health-attention.ts';
import type { PageData } from '../../ops/page-data.ts';
import { DEFAULT_STAGE } from '../../pipeline/params.ts';
import { graphView } from './graph-view.ts';
import { attentionView, freshnessView, lightsView, liveView } from './health-view.ts';
import { quarantineView, trendsView } from './history-view.ts';
import { command, html, Markup, moment } from './html.ts';
import { readingsView } from './readings-view.ts';
import { errorsView, timelineView } from './run-view.ts';
import { STYLES } from './styles.ts';

/** The page may run no script and load nothing, so text that was not escaped could do no harm. */
export const CONTENT_POLICY = `default-src 'none'; base-uri 'none'; form-action 'none'; style-src 'sha256-${createHash('sha256').update(STYLES).digest('base64')}'`;

const REFRESH_SECONDS = 30;

export interface PageOptions {
  /** The flags that a suggested command needs to reach this pipeline, such as `-C shop`. */
  readonly flags: string;
  /** Whether the page is served. Only then can it reload itself and link to other runs. */
  readonly served: boolean;
}

export function renderPage(data: PageData, { flags, served }: PageOptions): string {
  const { plan, health, run, runs, held } = data;
  const name = plan.stage === DEFAULT_STAGE ? plan.name : `${plan.name} (${plan.stage})`;
  return html`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${CONTENT_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
${served && html`<meta http-equiv="refresh" content="${REFRESH_SECONDS}">`}
<title>${name} · steplake</title>
<style>${new Markup(STYLES)}</style>
</head>
<body>
<header><h1>${name}</h1><span class="quiet">${health.asOf && `Health as of ${moment(health.asOf)}. `}Page made ${moment(Date.now())}.</span></header>
<main>
${lightsView(health)}
${run ? errorsView(run, flags) : html`<p>The pipeline has not run yet. Start with ${command(`steplake run${flags}`)}</p>`}
${attentionView(
  health,
  healthAttention(health, plan, { flags, polls: false }).flatMap(({ steps }) => steps),
)}
${readingsView(data)}
${graphView(data)}
${run && timelineView(run)}
${liveView(health)}
${freshnessView(health)}
${quarantineView(held, flags)}
${trendsView(runs, served)}
</main>
</body>
</html>
`.text;
}
