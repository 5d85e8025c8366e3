import type { VNode } from 'preact';
import type { EngineView } from '../../../../ops/engine-list.ts';
import type { PageState, Tone } from '../../../../ops/page/model.ts';
import { useResource } from '../data.ts';
import { AttentionList } from '../parts/attention.tsx';
import { Badge } from '../parts/badge.tsx';
import { DataTable } from '../parts/data-table.tsx';
import { Section, View, WhenLoaded } from '../parts/layout.tsx';
import { LinkList, NodeLink } from '../parts/links.tsx';
import { Age } from '../parts/time.tsx';

const TONES: Record<EngineView['status'], Tone> = {
  ready: 'good',
  busy: 'busy',
  outdated: 'warning',
  silent: 'warning',
};

export function Engines({ state }: { state: PageState }): VNode {
  return (
    <WhenLoaded loaded={useResource('engines')}>
      {({ engines, placed }) => (
        <View title="Engines">
          <AttentionList
            items={state.attention.filter(({ view }) => view === 'engines')}
            here="engines"
          />
          <Section title="Engines that have joined">
            {engines.length === 0 ? (
              <p>None has joined.</p>
            ) : (
              <DataTable
                rows={engines}
                keyOf={({ id }) => id}
                below={({ why }) => why && `It ${why}.`}
                columns={[
                  { title: 'Engine', kind: 'wide', cell: ({ id }) => id },
                  {
                    title: 'Status',
                    cell: ({ status }) => <Badge status={{ tone: TONES[status], text: status }} />,
                  },
                  { title: 'Labels', cell: ({ labels }) => labels.join(', ') },
                  { title: 'Last heard', cell: ({ heartbeatAt }) => <Age at={heartbeatAt} /> },
                  { title: 'CPU', kind: 'number', cell: ({ cpuPercent }) => `${cpuPercent}%` },
                  {
                    title: 'Memory',
                    kind: 'number',
                    cell: ({ memoryPercent }) => `${memoryPercent}%`,
                  },
                  {
                    title: 'Running',
                    kind: 'wide',
                    cell: ({ running }) => <LinkList names={running} />,
                  },
                ]}
              />
            )}
          </Section>
          <Section title="Tables that need an engine">
            <DataTable
              rows={placed}
              keyOf={({ key }) => key}
              columns={[
                { title: 'Name', kind: 'wide', cell: ({ key }) => <NodeLink to={key} /> },
                { title: 'Labels', cell: ({ labels }) => labels.join(', ') },
              ]}
            />
          </Section>
        </View>
      )}
    </WhenLoaded>
  );
}
