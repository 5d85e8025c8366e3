import type { VNode } from 'preact';
import type { PageState } from '../../../ops/page/model.ts';
import type { NodeKey } from '../../../pipeline/names.ts';
import { isSaved, useResource } from './data.ts';
import { GraphView } from './graph/graph-view.tsx';
import { Badge } from './parts/badge.tsx';
import { Banner, View } from './parts/layout.tsx';
import { Moment, Now } from './parts/time.tsx';
import { type Route, useRoute } from './route.ts';
import { Effects } from './views/effects.tsx';
import { Engines } from './views/engines.tsx';
import { Feeds } from './views/feeds.tsx';
import { Overview } from './views/overview.tsx';
import { Run } from './views/run.tsx';
import { Runs } from './views/runs.tsx';
import { Table } from './views/table.tsx';
import { Tables } from './views/tables.tsx';

const TITLES = {
  '': 'Overview',
  tables: 'Tables',
  graph: 'Graph',
  runs: 'Runs',
  feeds: 'Feeds',
  effects: 'Effects',
  engines: 'Engines',
};

export function App(): VNode {
  const route = useRoute();
  const { value, problem } = useResource('state');
  if (!value)
    return <main>{problem ? <Banner tone="bad">{problem}</Banner> : <p>Loading…</p>}</main>;
  // Old news must not pass for the present.
  const state: PageState = problem
    ? { ...value, status: { tone: 'warning', text: 'The present state is unknown' } }
    : value;

  return (
    <Now.Provider value={Date.parse(state.readAt)}>
      <header>
        <p class="name">
          {state.name}
          {state.stage && <span class="quiet"> stage {state.stage}</span>}
        </p>
        <nav aria-label="Views">
          {(['', 'tables', 'graph', 'runs', ...state.views] as const).map((view) => (
            <a
              key={view}
              href={`#/${view}`}
              aria-current={view === route.view ? 'page' : undefined}
            >
              {TITLES[view]}
            </a>
          ))}
        </nav>
        {route.view !== '' && (
          <a class="overall" href="#/">
            <Badge status={state.status} />
          </a>
        )}
      </header>
      <main tabIndex={-1} class={problem ? 'outdated' : undefined}>
        {problem && (
          <Banner tone="warning">
            This page is not up to date. {problem} It shows the state at{' '}
            <Moment at={state.readAt} />, and keeps trying.
          </Banner>
        )}
        {isSaved && (
          <Banner tone="neutral">
            This page was saved at <Moment at={state.readAt} />. It does not update, and ages count
            up to that time.
          </Banner>
        )}
        {state.problem && (
          <Banner tone="bad">
            The pipeline cannot be loaded, so this page shows what is known from before.{' '}
            {!isSaved && 'It will recover once you fix the pipeline. '}
            {route.view !== '' && <a href="#/">See the error.</a>}
          </Banner>
        )}
        <Content key={`${route.view}/${route.name}`} route={route} state={state} />
      </main>
    </Now.Provider>
  );
}

function Content({ route, state }: { route: Route; state: PageState }): VNode {
  const { view, name, query } = route;
  switch (view) {
    case '':
      return <Overview state={state} />;
    case 'tables':
      return name ? (
        <Table state={state} nodeKey={name as NodeKey} />
      ) : (
        <Tables state={state} query={query} />
      );
    case 'graph':
      return <GraphView nodes={state.nodes} query={query} />;
    case 'runs':
      return name ? <Run state={state} runId={name} /> : <Runs state={state} />;
    case 'feeds':
      return <Feeds state={state} />;
    case 'effects':
      return <Effects state={state} />;
    case 'engines':
      return <Engines state={state} />;
    default:
      return (
        <View title="There is no such view">
          <a href="#/">Go to the overview.</a>
        </View>
      );
  }
}
