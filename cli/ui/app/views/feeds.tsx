import type { VNode } from 'preact';
import type { PageState, Status, Tone } from '../../../../ops/page/model.ts';
import {
  type Backfill,
  type HealthReport,
  type Indicators,
  isPending,
  LIGHT_NAMES,
  type Light,
} from '../../../../pipeline/health.ts';
import { formatReading } from '../../../display/format.ts';
import { useResource } from '../data.ts';
import { AttentionList } from '../parts/attention.tsx';
import { Badge } from '../parts/badge.tsx';
import { formatOptional } from '../parts/counts.ts';
import { DataTable } from '../parts/data-table.tsx';
import { Section, View, WhenLoaded } from '../parts/layout.tsx';
import { NodeLink } from '../parts/links.tsx';
import { Moment, momentText } from '../parts/time.tsx';
import { Sources } from './feed-sources.tsx';

const LIGHTS: Record<Light, Tone> = { green: 'good', yellow: 'warning', red: 'bad' };

export function Feeds({ state }: { state: PageState }): VNode {
  return (
    <WhenLoaded loaded={useResource('feeds')}>
      {({ from, health, readings }) => (
        <View title="Feeds">
          <p class="quiet">
            The readings are in <NodeLink to={from} />.{' '}
            {health.asOf
              ? `A run last checked them as of ${momentText(health.asOf)}.`
              : 'No run has checked them yet.'}
          </p>
          <Lights {...health} />
          <AttentionList
            items={state.attention.filter(({ view }) => view === 'feeds')}
            here="feeds"
          />
          {readings && <Sources health={health} readings={readings} />}
          {Object.keys(health.types).length > 0 && <LiveView {...health} />}
          {health.backfills.length > 0 && <Backfills {...health} />}
        </View>
      )}
    </WhenLoaded>
  );
}

function Lights({ indicators, explanations }: HealthReport): VNode | null {
  if (!indicators) return null;
  return (
    <ul class="lights" aria-label="Lights">
      {(Object.keys(indicators) as (keyof Indicators)[]).map((name) => (
        <li key={name}>
          <strong>{LIGHT_NAMES[name]}</strong>{' '}
          <Badge status={{ tone: LIGHTS[indicators[name]], text: indicators[name] }} />
          <div class="quiet">{explanations?.[name]}</div>
        </li>
      ))}
    </ul>
  );
}

function LiveView({ types, current, mode }: HealthReport): VNode {
  const stateOf = (staleSince: string | undefined): Status => {
    if (staleSince) return { tone: 'bad', text: `stale since ${momentText(staleSince)}` };
    return current ? { tone: 'good', text: 'current' } : { tone: 'warning', text: 'not current' };
  };
  return (
    <Section title="Live view">
      <DataTable
        rows={Object.entries(types).map(([type, view]) => ({ type, ...view }))}
        keyOf={({ type }) => type}
        columns={[
          { title: 'Type', kind: 'wide', cell: ({ type }) => type },
          { title: 'Value', kind: 'number', cell: ({ value }) => formatReading(value) },
          { title: 'State', cell: (view) => <Badge status={stateOf(view.stale_since_utc)} /> },
          { title: 'Confidence', cell: ({ band }) => band ?? 'none' },
          {
            title: 'Alerts',
            cell: ({ alertsSuspended }) =>
              alertsSuspended || mode === 'failing' ? 'suspended' : 'on',
          },
          {
            title: 'Window',
            cell: ({ windowStart }) => windowStart && <Moment at={windowStart} />,
          },
          { title: 'Sources', kind: 'wide', cell: ({ sources }) => sources.join(', ') },
        ]}
      />
    </Section>
  );
}

function Backfills({ backfills }: HealthReport): VNode {
  const toneOf = (backfill: Backfill): Tone => {
    if (isPending(backfill)) return 'warning';
    return backfill.status === 'rejected' ? 'neutral' : 'good';
  };
  return (
    <Section title="Gap backfills">
      <DataTable
        rows={backfills.toReversed()}
        keyOf={({ id }) => id}
        below={({ reason }) => reason && <p class="text">{reason}</p>}
        columns={[
          { title: 'Source', kind: 'wide', cell: ({ source }) => source },
          { title: 'From', cell: ({ from }) => <Moment at={from} /> },
          { title: 'To', cell: ({ to }) => <Moment at={to} /> },
          {
            title: 'Status',
            cell: (one) => <Badge status={{ tone: toneOf(one), text: one.status }} />,
          },
          { title: 'Rows', kind: 'number', cell: ({ result }) => formatOptional(result?.rows) },
          { title: 'Alerts found', kind: 'number', cell: ({ result }) => result?.alertsFound },
        ]}
      />
    </Section>
  );
}
