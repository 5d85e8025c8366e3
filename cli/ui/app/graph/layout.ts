import { Graph, layout } from '@dagrejs/dagre';
import type { PageNode } from '../../../../ops/page/model.ts';
import { groupBy } from '../../../../pipeline/group-by.ts';
import type { NodeKey } from '../../../../pipeline/names.ts';
import { reach } from '../../../../pipeline/reach.ts';

interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Box extends Point {
  readonly width: number;
  readonly height: number;
}

interface Link {
  readonly from: NodeKey;
  readonly to: NodeKey;
}

export interface Edge extends Link {
  readonly path: string;
}

export interface Layout extends Pick<Box, 'width' | 'height'> {
  readonly boxes: ReadonlyMap<NodeKey, Box>;
  readonly edges: readonly Edge[];
}

export type Shape = Pick<PageNode, 'key' | 'inputs'>;

/** With more nodes than this, edges cross too often to be followed all at once. */
export const MANY_NODES = 40;

const NODE_HEIGHT = 44;
const ROW_GAP = 12;
const COLUMN_GAP = 64;
const LEAST_WIDTH = 170;
const PADDING = 24;
const NAME_FONT = '600 13px system-ui, sans-serif';

/** Each node stands one column right of its furthest input. Parts that share no table go one under the other. */
export function layOut(nodes: readonly Shape[]): Layout {
  const keys = new Set(nodes.map(({ key }) => key));
  const links = nodes.flatMap(({ key: to, inputs }) =>
    inputs.filter((from) => keys.has(from)).map((from) => ({ from, to })),
  );
  const depthOf = depthsAlong(links);
  const columns = columnsFor([...keys], depthOf);
  const boxAt = (depth: number, y: number): Box => ({
    ...(columns[depth] as Pick<Box, 'x' | 'width'>),
    y: y - NODE_HEIGHT / 2,
    height: NODE_HEIGHT,
  });

  const boxes = new Map<NodeKey, Box>();
  const edges: Edge[] = [];
  let top = 0;
  for (const part of partsOf(keys, links)) {
    const own = links.filter(({ to }) => part.includes(to));
    const { heights, lanesOf } = arrange(part, own, depthOf);
    for (const [key, y] of heights) boxes.set(key, boxAt(depthOf(key), top + y));
    for (const link of own) {
      const lanes = lanesOf(link).map((y, index) => boxAt(depthOf(link.from) + 1 + index, top + y));
      const [from, to] = [boxes.get(link.from), boxes.get(link.to)] as [Box, Box];
      edges.push({ ...link, path: pathThrough(from, [...lanes, { ...to, width: 0 }]) });
    }
    top += Math.max(...heights.values()) + NODE_HEIGHT / 2 + ROW_GAP;
  }
  const { x = 0, width = 0 } = columns.at(-1) ?? {};
  return { boxes, edges, width: x + width, height: top };
}

type Depths = (key: NodeKey) => number;

function depthsAlong(links: readonly Link[]): Depths {
  const inputs = groupBy(links, ({ to }) => to);
  const known = new Map<NodeKey, number>();
  const depthOf: Depths = (key) => {
    const depth =
      known.get(key) ??
      Math.max(0, ...(inputs.get(key) ?? []).map(({ from }) => depthOf(from) + 1));
    known.set(key, depth);
    return depth;
  };
  return depthOf;
}

/** A column is as wide as its longest name, since names often differ only at their ends. */
function columnsFor(keys: readonly NodeKey[], depthOf: Depths): Pick<Box, 'x' | 'width'>[] {
  const ruler = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
  ruler.font = NAME_FONT;
  let x = 0;
  return [...groupBy(keys, depthOf)]
    .sort(([a], [b]) => a - b)
    .map(([, column]) => {
      const width = Math.max(
        LEAST_WIDTH,
        ...column.map((key) => ruler.measureText(key).width + PADDING),
      );
      x += width + COLUMN_GAP;
      return { x: x - width - COLUMN_GAP, width };
    });
}

interface Arrangement {
  /** Of each node's middle. */
  readonly heights: Map<NodeKey, number>;
  /** The heights at which an edge passes the columns between its ends. */
  readonly lanesOf: (link: Link) => number[];
}

function arrange(part: readonly NodeKey[], links: readonly Link[], depthOf: Depths): Arrangement {
  const graph = new Graph();
  graph.setGraph({ rankdir: 'LR', nodesep: ROW_GAP, edgesep: ROW_GAP });
  for (const key of part) graph.setNode(key, { width: LEAST_WIDTH, height: NODE_HEIGHT });
  for (const { from, to } of links)
    graph.setEdge(from, to, { minlen: depthOf(to) - depthOf(from) });
  layout(graph);
  const heights = new Map(part.map((key) => [key, (graph.node(key) as Point).y]));
  if (part.length > MANY_NODES) return { heights: packed(heights, depthOf), lanesOf: () => [] };
  // After an edge's start, dagre gives a point in each gap and one in each column, by turns.
  const lanesOf = ({ from, to }: Link): number[] =>
    (graph.edge(from, to).points as Point[])
      .slice(2, -2)
      .flatMap(({ y }, index) => (index % 2 === 0 ? y : []));
  return { heights, lanesOf };
}

/** Keeps each column's order, and closes the gaps, which in a large graph can fill a screen. */
function packed(heights: ReadonlyMap<NodeKey, number>, depthOf: Depths): Map<NodeKey, number> {
  const ordered = [...heights].sort(([, a], [, b]) => a - b).map(([key]) => key);
  const columns = [...groupBy(ordered, depthOf).values()];
  const rows = Math.max(...columns.map(({ length }) => length));
  return new Map(
    columns.flatMap((column) =>
      column.map((key, index) => {
        const row = (index * rows) / column.length;
        return [key, NODE_HEIGHT / 2 + row * (NODE_HEIGHT + ROW_GAP)] as const;
      }),
    ),
  );
}

function partsOf(keys: ReadonlySet<NodeKey>, links: readonly Link[]): NodeKey[][] {
  const bothWays = [...links, ...links.map(({ from, to }) => ({ from: to, to: from }))];
  const neighbours = groupBy(bothWays, ({ from }) => from);
  const parts: NodeKey[][] = [];
  for (const key of keys) {
    if (parts.some((part) => part.includes(key))) continue;
    const part = reach([key], (one) => neighbours.get(one)?.map(({ to }) => to) ?? []);
    parts.push([...keys].filter((one) => part.has(one)));
  }
  return parts;
}

function pathThrough(start: Box, stops: readonly Box[]): string {
  let [x, y] = [start.x + start.width, start.y + NODE_HEIGHT / 2];
  let path = `M${x} ${y}`;
  for (const stop of stops) {
    const [bend, nextY] = [(x + stop.x) / 2, stop.y + NODE_HEIGHT / 2];
    path += `C${bend} ${y} ${bend} ${nextY} ${stop.x} ${nextY}h${stop.width}`;
    [x, y] = [stop.x + stop.width, nextY];
  }
  return path;
}
