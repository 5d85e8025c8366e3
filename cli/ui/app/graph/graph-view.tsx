import type { VNode } from 'preact';
import { useLayoutEffect, useMemo, useRef } from 'preact/hooks';
import type { PageNode } from '../../../../ops/page/model.ts';
import type { NodeKey } from '../../../../pipeline/names.ts';
import { count } from '../../../../pipeline/text.ts';
import { View } from '../parts/layout.tsx';
import { matching, Search } from '../parts/search.tsx';
import { nodeHref, setQuery } from '../route.ts';
import { Camera } from './camera.ts';
import { Drawing } from './drawing.tsx';
import { layOut, MANY_NODES, type Shape } from './layout.ts';
import { relativesOf } from './relatives.ts';

const ZOOM_STEP = 1.4;
const MATCHES_LISTED = 8;

export function GraphView({
  nodes,
  query,
}: {
  nodes: readonly PageNode[];
  query: URLSearchParams;
}): VNode {
  const key = nodes.find((node) => node.key === query.get('node'))?.key;
  const chosen = key && { key, ...relativesOf(nodes, key) };
  const lineage =
    chosen && query.has('only') && new Set([key, ...chosen.upstream, ...chosen.downstream]);
  const shown = lineage ? nodes.filter((node) => lineage.has(node.key)) : nodes;
  const matches = query.get('q')?.trim() ? matching(nodes, query) : undefined;

  // Statuses change with every run. The layout and the camera must stay as they are then.
  const shapes = JSON.stringify(shown.map((node) => ({ key: node.key, inputs: node.inputs })));
  const layout = useMemo(() => layOut(JSON.parse(shapes) as Shape[]), [shapes]);
  const svg = useRef<SVGSVGElement>(null);
  const camera = useRef<Camera | undefined>(undefined);
  const reveal = (one: NodeKey | undefined): void => {
    const box = one && layout.boxes.get(one);
    if (box) camera.current?.reveal(box, layout);
  };
  // Only a new layout moves the camera.
  useLayoutEffect(() => {
    camera.current ??= new Camera(svg.current as SVGSVGElement);
    const first = key ?? shown.find(({ status }) => status.tone === 'bad')?.key;
    if (shown.length > 0) camera.current.open(layout, first && layout.boxes.get(first));
  }, [layout]);
  // Only a new search moves the camera.
  useLayoutEffect(() => reveal(matches?.[0]?.key), [query.get('q')]);

  const choose = (one: NodeKey): void => {
    // In a large graph, what is highlighted would mostly lie outside the frame.
    const only = lineage || (!key && nodes.length > MANY_NODES) ? 'lineage' : undefined;
    setQuery(one === key ? { node: undefined, only: undefined } : { node: one, only });
    reveal(one);
  };

  return (
    <View title="Graph">
      <div class="tools">
        <Search query={query} />
        <button type="button" onClick={() => camera.current?.zoomBy(ZOOM_STEP)}>
          Zoom in
        </button>
        <button type="button" onClick={() => camera.current?.zoomBy(1 / ZOOM_STEP)}>
          Zoom out
        </button>
        <button type="button" onClick={() => camera.current?.fit(layout)}>
          Fit all {shown.length}
        </button>
      </div>
      {matches && (
        <div class="tools matches">
          <span role="status">{count(matches.length, 'match', 'matches')}</span>
          {matches.slice(0, MATCHES_LISTED).map((match) => (
            <button key={match.key} type="button" onClick={() => choose(match.key)}>
              {match.key}
            </button>
          ))}
        </div>
      )}
      <div class="tools choice" aria-live="polite">
        {chosen ? (
          <>
            <span>
              <a href={nodeHref(chosen.key)}>{chosen.key}</a> has {chosen.upstream.length} upstream
              and {chosen.downstream.length} downstream.
            </span>
            <button
              type="button"
              onClick={() => setQuery({ only: lineage ? undefined : 'lineage' })}
            >
              {lineage ? 'Show everything' : 'Show only these'}
            </button>
          </>
        ) : (
          <span class="quiet">
            Data flows from left to right. Choose a box to see what feeds it and what it feeds, and
            drag to move.
          </span>
        )}
      </div>
      {/* biome-ignore lint/a11y/useSemanticElements: a fieldset cannot hold a drawing. */}
      <svg ref={svg} class="graph" role="group" aria-label="The pipeline's graph">
        <Drawing
          nodes={shown}
          layout={layout}
          chosen={chosen}
          found={matches && new Set(matches.map((match) => match.key))}
          onChoose={choose}
          onFocus={reveal}
        />
      </svg>
    </View>
  );
}
