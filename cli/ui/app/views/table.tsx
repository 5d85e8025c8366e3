import type { VNode } from 'preact';
import type { NodeView, PageNode, PageState } from '../../../../ops/page/model.ts';
import type { NodeKey } from '../../../../pipeline/names.ts';
import { useResource } from '../data.ts';
import { relativesOf } from '../graph/relatives.ts';
import { AttentionList } from '../parts/attention.tsx';
import { Badge } from '../parts/badge.tsx';
import { formatOptional } from '../parts/counts.ts';
import { DataTable } from '../parts/data-table.tsx';
import { Banner, Facts, Section, View, WhenLoaded } from '../parts/layout.tsx';
import { ColumnLink, LinkList, RunLink } from '../parts/links.tsx';
import { Age } from '../parts/time.tsx';
import { History } from './table-history.tsx';
import { Quarantine } from './table-quarantine.tsx';

const FRESHNESS = {
  fresh: { tone: 'good', text: 'fresh' },
  warning: { tone: 'warning', text: 'getting stale' },
  error: { tone: 'bad', text: 'stale' },
} as const;

export function Table({ state, nodeKey }: { state: PageState; nodeKey: NodeKey }): VNode {
  const loaded = useResource(`nodes/${nodeKey}`);
  const node = state.nodes.find(({ key }) => key === nodeKey);
  if (!node) {
    return (
      <View title={nodeKey}>
        <p>
          The pipeline does not declare it. <a href="#/tables">See its tables.</a>
        </p>
      </View>
    );
  }
  const attention = state.attention.filter(({ nodes }) => nodes?.includes(nodeKey));
  return (
    <WhenLoaded loaded={loaded}>
      {(view) => (
        <View title={nodeKey} status={node.status}>
          {node.description && <p class="text lead">{node.description}</p>}
          <Summary node={node} view={view} />
          {view.problems.map((problem) => (
            <Banner key={problem} tone="warning">
              {problem}
            </Banner>
          ))}
          <AttentionList items={attention} here={nodeKey} />
          {view.history.length > 0 && (
            <History points={view.history} hasRows={node.rows !== undefined} />
          )}
          {view.quarantine.length > 0 && <Quarantine groups={view.quarantine} />}
          {!state.problem && <Lineage nodes={state.nodes} nodeKey={nodeKey} />}
          {view.columns.length > 0 && <Columns view={view} />}
          <Definition view={view} />
        </View>
      )}
    </WhenLoaded>
  );
}

function Summary({ node, view }: { node: PageNode; view: NodeView }): VNode {
  const { outcome, rows, quarantined, freshness } = node;
  const load = view.history.find(({ rowsWritten, rowsDeleted }) => rowsWritten + rowsDeleted > 0);
  return (
    <Facts
      facts={{
        'Last outcome': outcome && (
          <>
            <Badge status={outcome.status} />
            <div>
              <Age at={outcome.at} />
            </div>
            <div>
              <RunLink to={outcome.runId} />
            </div>
          </>
        ),
        'What that run did': view.history[0]?.how,
        'Last change': load && load !== view.history[0] && (
          <>
            <Age at={load.at} />. {load.how}
          </>
        ),
        'Latest data': freshness && (
          <>
            <Badge status={FRESHNESS[freshness.status]} />{' '}
            {freshness.latestAt ? <Age at={freshness.latestAt} /> : 'none'}
          </>
        ),
        Rows: formatOptional(rows),
        'In quarantine': formatOptional(quarantined),
      }}
    />
  );
}

function Lineage({ nodes, nodeKey }: { nodes: readonly PageNode[]; nodeKey: NodeKey }): VNode {
  const { upstream, downstream } = relativesOf(nodes, nodeKey);
  const list = (names: readonly string[]): VNode | string =>
    names.length > 0 ? <LinkList names={names} /> : 'none';
  return (
    <Section title="Lineage">
      <Facts facts={{ Upstream: list(upstream), Downstream: list(downstream) }} />
      <p>
        <a href={`#/graph?${new URLSearchParams({ node: nodeKey, only: 'lineage' })}`}>
          See it in the graph.
        </a>
      </p>
    </Section>
  );
}

function Columns({ view: { columns, assumed } }: { view: NodeView }): VNode {
  return (
    <Section title="Columns">
      {assumed && (
        <p class="quiet">Each column is taken to come from all of its inputs, because {assumed}.</p>
      )}
      <DataTable
        rows={columns}
        keyOf={({ name }) => name}
        columns={[
          {
            title: 'Name',
            kind: 'wide',
            cell: ({ name, sensitive, description }) => (
              <>
                <code>{name}</code> {sensitive && <span class="tag">sensitive</span>}
                {description && <div class="quiet text">{description}</div>}
              </>
            ),
          },
          { title: 'Type', cell: ({ type }) => type },
          {
            title: 'Comes from',
            kind: 'wide',
            cell: ({ upstream }) => <LinkList names={upstream} link={ColumnLink} />,
          },
          {
            title: 'Feeds',
            kind: 'wide',
            cell: ({ downstream }) => <LinkList names={downstream} link={ColumnLink} />,
          },
        ]}
      />
    </Section>
  );
}

function Definition({ view: { facts, sql, rules } }: { view: NodeView }): VNode {
  return (
    <>
      {sql && (
        <Section title="SQL">
          <pre>{withoutIndent(sql)}</pre>
        </Section>
      )}
      {rules.length > 0 && (
        <Section title="Rules">
          <DataTable
            rows={rules}
            keyOf={({ name, checks }) => `${checks} ${name}`}
            columns={[
              { title: 'Name', kind: 'wide', cell: ({ name }) => name },
              { title: 'Checks', cell: ({ checks }) => checks },
              { title: 'Severity', cell: ({ severity }) => severity },
              {
                title: 'SQL',
                kind: 'wide',
                cell: (rule) => (
                  <>
                    {rule.checks === 'the table' && (
                      <div class="quiet">It fails if this finds a row:</div>
                    )}
                    <code>{rule.sql}</code>
                  </>
                ),
              },
            ]}
          />
        </Section>
      )}
      {facts.length > 0 && (
        <Section title="Options">
          <Facts facts={Object.fromEntries(facts)} />
        </Section>
      )}
    </>
  );
}

/** SQL in a template literal is indented as deep as the code around it. */
function withoutIndent(sql: string): string {
  const indents = [...sql.matchAll(/\n( *)\S/g)].map(([, spaces = '']) => spaces.length);
  const common = sql.startsWith('\n') && indents.length > 0 ? Math.min(...indents) : 0;
  return sql.replaceAll(`\n${' '.repeat(common)}`, '\n').trim();
}
