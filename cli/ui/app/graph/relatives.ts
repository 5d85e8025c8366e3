import type { PageNode } from '../../../../ops/page/model.ts';
import { groupBy } from '../../../../pipeline/group-by.ts';
import type { NodeKey } from '../../../../pipeline/names.ts';
import { reach } from '../../../../pipeline/reach.ts';

export interface Relatives {
  /** Both have the nearest first. */
  readonly upstream: readonly NodeKey[];
  readonly downstream: readonly NodeKey[];
}

export function relativesOf(nodes: readonly PageNode[], start: NodeKey): Relatives {
  const inputs = new Map(nodes.map((node) => [node.key, node.inputs]));
  const edges = nodes.flatMap((node) => node.inputs.map((from) => ({ from, to: node.key })));
  const readers = groupBy(edges, ({ from }) => from);
  return {
    upstream: [...reach([start], (key) => inputs.get(key) ?? [])].slice(1),
    downstream: [...reach([start], (key) => readers.get(key)?.map(({ to }) => to) ?? [])].slice(1),
  };
}
