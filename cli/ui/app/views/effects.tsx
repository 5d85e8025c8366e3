import type { VNode } from 'preact';
import type { EffectView } from '../../../../ops/effect-views.ts';
import type { EffectsView, PageState, Status } from '../../../../ops/page/model.ts';
import { formatCount } from '../../../../pipeline/text.ts';
import { useResource } from '../data.ts';
import { AttentionList } from '../parts/attention.tsx';
import { Badge } from '../parts/badge.tsx';
import { DataTable } from '../parts/data-table.tsx';
import { Section, View, WhenLoaded } from '../parts/layout.tsx';
import { LinkList, NodeLink } from '../parts/links.tsx';
import { Age, Moment } from '../parts/time.tsx';

const STATUSES: Record<EffectView['status'], Status> = {
  succeeded: { tone: 'good', text: 'succeeded' },
  'business-result': { tone: 'neutral', text: 'business result' },
  'not-attempted': { tone: 'neutral', text: 'not attempted' },
  'under-way': { tone: 'busy', text: 'under way' },
  'failed-retryable': { tone: 'warning', text: 'failed, can be retried' },
  ambiguous: { tone: 'warning', text: 'ambiguous' },
  failed: { tone: 'bad', text: 'failed for good' },
};

const CIRCUIT_TONES = { closed: 'good', 'half-open': 'warning', open: 'bad' } as const;

export function Effects({ state }: { state: PageState }): VNode {
  return (
    <WhenLoaded loaded={useResource('effects')}>
      {(view) => (
        <View title="Effects">
          <AttentionList
            items={state.attention.filter((item) => item.view === 'effects')}
            here="effects"
          />
          {view.tallies.length > 0 && <Tallies {...view} />}
          {view.keys.length > 0 && <Keys {...view} />}
          {view.circuits.length > 0 && <Circuits {...view} />}
          {view.handoffs.length > 0 && <Handoffs {...view} />}
          {view.tallies.length + view.circuits.length + view.handoffs.length === 0 && (
            <p>No effect has a key yet, and nothing has been handed off.</p>
          )}
        </View>
      )}
    </WhenLoaded>
  );
}

function Tallies({ tallies }: EffectsView): VNode {
  return (
    <Section title="Keys by status">
      <DataTable
        rows={tallies}
        keyOf={({ effect, status }) => `${effect} ${status}`}
        columns={[
          { title: 'Effect', kind: 'wide', cell: ({ effect }) => <NodeLink to={effect} /> },
          { title: 'Status', cell: ({ status }) => <Badge status={STATUSES[status]} /> },
          { title: 'Keys', kind: 'number', cell: ({ keys }) => formatCount(keys) },
        ]}
      />
    </Section>
  );
}

function Keys({ keys, unsettled }: EffectsView): VNode {
  return (
    <Section title="Keys that are not settled">
      {unsettled > keys.length && (
        <p class="quiet">
          These are the first {keys.length} of {formatCount(unsettled)}.
        </p>
      )}
      <DataTable
        rows={keys}
        keyOf={({ effectId }) => effectId}
        below={({ error }) => error && <p class="text">{`${error.name}: ${error.message}`}</p>}
        columns={[
          { title: 'Key', kind: 'wide', cell: ({ key }) => key.join(', ') },
          { title: 'Effect', cell: ({ effect }) => effect },
          { title: 'Status', cell: ({ status }) => <Badge status={STATUSES[status]} /> },
          { title: 'Attempts', kind: 'number', cell: ({ attempts }) => attempts },
          { title: 'Due', cell: ({ due }) => (due ? 'yes' : 'no') },
          { title: 'Id', kind: 'wide', cell: ({ effectId }) => <code>{effectId}</code> },
        ]}
      />
    </Section>
  );
}

function Circuits({ circuits }: EffectsView): VNode {
  return (
    <Section title="Circuits">
      <DataTable
        rows={circuits}
        keyOf={({ dependency }) => dependency}
        columns={[
          { title: 'Dependency', kind: 'wide', cell: ({ dependency }) => dependency },
          {
            title: 'State',
            cell: ({ state }) => <Badge status={{ tone: CIRCUIT_TONES[state], text: state }} />,
          },
          {
            title: 'Failures in a row',
            kind: 'number',
            cell: ({ failures, opensAt }) => `${failures} of ${opensAt}`,
          },
          {
            title: 'Next call',
            cell: ({ nextCallAt }) => nextCallAt && <Moment at={nextCallAt} />,
          },
          { title: 'Used by', kind: 'wide', cell: ({ usedBy }) => <LinkList names={usedBy} /> },
        ]}
      />
    </Section>
  );
}

function Handoffs({ handoffs }: EffectsView): VNode {
  return (
    <Section title="Handoffs">
      <DataTable
        rows={handoffs}
        keyOf={({ node, id }) => `${node} ${id}`}
        below={({ error }) => error && <p class="text">{error}</p>}
        columns={[
          { title: 'Name', kind: 'wide', cell: ({ node }) => <NodeLink to={node} /> },
          { title: 'Peer', cell: ({ direction, peer }) => `${direction} ${peer}` },
          { title: 'Table version', kind: 'number', cell: ({ version }) => version },
          { title: 'Status', cell: ({ status }) => status },
          { title: 'Published', cell: ({ publishedAt }) => <Age at={publishedAt} /> },
        ]}
      />
    </Section>
  );
}
