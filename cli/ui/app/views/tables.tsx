import type { VNode } from 'preact';
import type { PageNode, PageState } from '../../../../ops/page/model.ts';
import { Badge } from '../parts/badge.tsx';
import { formatOptional } from '../parts/counts.ts';
import { DataTable } from '../parts/data-table.tsx';
import { View } from '../parts/layout.tsx';
import { NodeLink } from '../parts/links.tsx';
import { matching, Search } from '../parts/search.tsx';
import { Age } from '../parts/time.tsx';

export function Tables({ state, query }: { state: PageState; query: URLSearchParams }): VNode {
  const nodes = matching(state.nodes, query);
  return (
    <View title="Tables">
      <div class="tools">
        <Search query={query} />
        <span class="quiet" role="status">
          {nodes.length} of {state.nodes.length}
        </span>
      </div>
      <NodeTable nodes={nodes} />
    </View>
  );
}

export function NodeTable({ nodes }: { nodes: readonly PageNode[] }): VNode {
  return (
    <DataTable
      rows={nodes}
      keyOf={({ key }) => key}
      columns={[
        {
          title: 'Name',
          kind: 'wide',
          cell: ({ key, description }) => (
            <>
              <NodeLink to={key} />
              {description && <div class="quiet">{description}</div>}
            </>
          ),
        },
        { title: 'Status', cell: ({ status }) => <Badge status={status} /> },
        { title: 'Kind', cell: ({ kind }) => kind },
        { title: 'Last run', cell: ({ outcome }) => outcome && <Age at={outcome.at} /> },
        { title: 'Rows', kind: 'number', cell: ({ rows }) => formatOptional(rows) },
        {
          title: 'Quarantined',
          kind: 'number',
          cell: ({ quarantined }) => formatOptional(quarantined),
        },
      ]}
    />
  );
}
