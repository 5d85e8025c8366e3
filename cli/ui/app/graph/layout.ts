import { Graph, layout } from '@dagrejs/dagre';
import type { PageNode } from '../../../../ops/page/model.ts';
import { reach } from '../../../../pipeline/graph.ts';
import { groupBy } from '../../../../pipeline/group-by.ts';
import type { NodeKey } from '../../../../pipeline/names.ts';

export interface Box {
  readonly x: number;
  readonly y: number;
  readonly width: number;
  readonly height: number;
}

export interface Edge {
  readonly from: NodeKey;
  readonly to: NodeKey;
  readonly path: string;
}

export interface Layout extends Pick<Box, 'width' | 'height'> {
  readonly boxes: ReadonlyMap<NodeKey, Box>;
  readonly edges: readonly Edge[];
}

export type Shape = Pick<PageNode, 'key' | 'inputs'>;

const NODE_HEIGHT = 44;
const LEAST_WIDTH = 176;
const PADDING = 24;
const GAP = 32;
const NAME_FONT = '600 13px system-ui, sans-serif';

/** Left to right. Parts that share no table are laid out apart, one under the other. */
export function layOut(nodes: readonly Shape[]): Layout {
  const keys = new Set(nodes.map(({ key }) => key));
  const links = nodes.flatMap(({ key: to, inputs }) =>
    inputs.filter((from) => keys.has(from)).map((from) => ({ from, to })),
  );
  const ruler = document.createElement('canvas').getContext('2d') as CanvasRenderingContext2D;
  ruler.font = NAME_FONT;
  // A box is as wide as its whole name, since names often differ only at their ends.
  const widthOf = (key: string): number => Math.max(LEAST_WIDTH, ruler.measureText(key).width + PADDING);

  const boxes = new Map<NodeKey, Box>();
  let [width, height] = [0, 0];
  for (const part of partsOf(keys, links)) {
    const graph = new Graph();
    graph.setGraph({ rankdir: 'LR', nodesep: 12, edgesep: 1, ranksep: 90 });
    for (const key of part) graph.setNode(key, { width: widthOf(key), height: NODE_HEIGHT });
    for (const { from, to } of links) if (part.has(to)) graph.setEdge(from, to, {});
    layout(graph);
    const top = height;
    for (const key of part) {
      const centre = graph.node(key) as Box;
      const box = { width: centre.width, height: NODE_HEIGHT, x: centre.x - centre.width / 2, y: top + centre.y - NODE_HEIGHT / 2 };
      boxes.set(key, box);
      [width, height] = [Math.max(width, box.x + box.width), Math.max(height, box.y + box.height + GAP)];
    }
  }
  const edges = links.map(({ from, to }) => ({ from, to, path: curve(boxes.get(from) as Box, boxes.get(to) as Box) }));
  return { boxes, edges, width, height: height - GAP };
}

function partsOf(keys: ReadonlySet<NodeKey>, links: readonly Omit<Edge, 'path'>[]): Set<NodeKey>[] {
  const bothWays = [...links, ...links.map(({ from, to }) => ({ from: to, to: from }))];
  const neighbours = groupBy(bothWays, ({ from }) => from);
  const parts: Set<NodeKey>[] = [];
  for (const key of keys) {
    if (parts.some((part) => part.has(key))) continue;
    const part = reach([key], (one) => neighbours.get(one)?.map(({ to }) => to) ?? []);
    parts.push(new Set([...keys].filter((one) => part.has(one))));
  }
  return parts;
}

function curve(from: Box, to: Box): string {
  const [x1, y1] = [from.x + from.width, from.y + from.height / 2];
  const [x2, y2] = [to.x, to.y + to.height / 2];
  const middle = (x1 + x2) / 2;
  return `M${x1} ${y1}C${middle} ${y1} ${middle} ${y2} ${x2} ${y2}`;
}
