import type { HealthAttention } from '../../ops/health-attention.ts';
import { type HealthReport, type Indicators, LIGHT_NAMES } from '../../pipeline/health.ts';
import { formatReading } from '../display/health.ts';
import { formatCount } from '../display/output.ts';
import {
  badge,
  command,
  type HtmlContent,
  html,
  listSection,
  moment,
  section,
  table,
} from './html.ts';

const FRESHNESS_TONES = { fresh: 'green', warning: 'yellow', error: 'red' } as const;

export function lightsView({
  indicators,
  explanations,
  current,
  whyNotCurrent,
  stale_since_utc: since,
  nextPollAt,
}: HealthReport): HtmlContent {
  const banner =
    !current &&
    html`<p class="banner" role="alert"><strong>Not current:</strong> ${whyNotCurrent}.
    ${since && `The view is as of ${moment(since)}.`} ${nextPollAt && `The next poll is due at ${moment(nextPollAt)}.`}</p>`;
  if (!indicators) return banner;
  const lights = (Object.keys(indicators) as (keyof Indicators)[]).map(
    (name) =>
      html`<li id="${name}" class="${indicators[name]}"><span class="lamp"></span><strong>${LIGHT_NAMES[name]}: ${indicators[name]}</strong><span>${explanations?.[name]}</span></li>`,
  );
  return html`${banner}<ul class="lights ${current ? '' : 'faded'}" aria-label="Lights">${lights}</ul>`;
}

export function attentionView(health: HealthReport, steps: HealthAttention['steps']): HtmlContent {
  const items = [
    ...health.alerts.map(
      ({ rule, severity, since, confidence }) =>
        html`${badge('red', severity)} ${rule} has held since ${moment(since)}, with ${confidence} confidence.`,
    ),
    ...health.watchdog.map(
      ({ level, text }) => html`${badge(level === 'critical' ? 'red' : 'yellow', level)} ${text}`,
    ),
    ...steps.map(({ why, command: text }) => html`${why}${text && html`: ${command(text)}`}`),
  ];
  return listSection('attention', 'Needs attention', items);
}

export function liveView({ types, backfills, current }: HealthReport): HtmlContent {
  const view = Object.entries(types);
  return [
    view.length > 0 &&
      section(
        'live',
        'Live view',
        table(
          {
            Type: ([type]) => type,
            Value: ([, { value }]) => formatReading(value),
            Band: ([, { band }]) => band ?? 'none',
            Sources: ([, { sources }]) => sources.join(', '),
            Window: ([, { windowStart }]) => moment(windowStart),
            State: ([, { stale_since_utc: since, alertsSuspended }]) => [
              since
                ? badge('red', `stale since ${moment(since)}`)
                : badge(current ? 'green' : 'yellow', current ? 'current' : 'not current'),
              ' ',
              alertsSuspended && badge('yellow', 'alerts suspended'),
            ],
          },
          view,
        ),
      ),
    backfills.length > 0 &&
      section(
        'backfills',
        'Backfills',
        table(
          {
            Source: ({ source }) => source,
            Gap: ({ from, to }) => `${moment(from)} to ${moment(to)}`,
            Status: ({ status, reason }) => [
              badge(
                status === 'completed' || status === 'filled'
                  ? 'green'
                  : status === 'rejected'
                    ? 'grey'
                    : 'yellow',
                status,
              ),
              ' ',
              reason,
            ],
            Rows: ({ result }) => result && formatCount(result.rows),
            'Alerts found': ({ result }) => result?.alertsFound,
          },
          backfills.toReversed(),
        ),
      ),
  ];
}

export function freshnessView({ freshness, current }: HealthReport): HtmlContent {
  return (
    freshness.length > 0 &&
    section(
      'freshness',
      'Freshness',
      table(
        {
          Table: ({ entity }) => entity,
          State: ({ status }) =>
            badge(status === 'fresh' && !current ? 'yellow' : FRESHNESS_TONES[status], status),
          'Latest data': ({ latestAt }) => moment(latestAt) || 'none',
          'Minutes old': ({ ageMinutes }) => ageMinutes !== undefined && formatCount(ageMinutes),
        },
        freshness,
      ),
    )
  );
}
