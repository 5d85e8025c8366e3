// The pipeline as its author sees it: what a run covers, and the views in between.
import { groupBy } from './group-by.ts';
import type { EntityKey, NodeKey } from './names.ts';
import { type NodePlan, type Plan, planNodes } from './plan.ts';
import { reach } from './reach.ts';

export interface GraphNode {
  readonly key: NodeKey;
  readonly renamedFrom?: NodeKey;
  readonly tags?: readonly string[];
  /** The tables and views that it names. */
  readonly inputs: readonly NodeKey[];
}

export class Graph {
  private static readonly known = new WeakMap<Plan, Graph>();
  private readonly inputsOf: ReadonlyMap<NodeKey, readonly NodeKey[]>;
  private readonly readersOf: ReadonlyMap<NodeKey, readonly { to: NodeKey }[]>;
  readonly edges: readonly { readonly from: NodeKey; readonly to: NodeKey }[];

  private constructor(readonly nodes: readonly GraphNode[]) {
    this.edges = nodes.flatMap(({ key, inputs }) => inputs.map((from) => ({ from, to: key })));
    this.inputsOf = new Map(nodes.map(({ key, inputs }) => [key, inputs]));
    this.readersOf = groupBy(this.edges, ({ from }) => from);
  }

  static of(plan: Plan): Graph {
    const graph = Graph.known.get(plan) ?? new Graph(nodesOf(plan));
    Graph.known.set(plan, graph);
    return graph;
  }

  /** These nodes, and all that they are built from. */
  withUpstream(keys: readonly NodeKey[]): Set<NodeKey> {
    return reach(keys, (key) => this.inputsOf.get(key) ?? []);
  }

  /** These nodes, and all that is built from them. */
  withDownstream(keys: readonly NodeKey[]): Set<NodeKey> {
    return reach(keys, (key) => this.readersOf.get(key)?.map(({ to }) => to) ?? []);
  }
}

function nodesOf(plan: Plan): GraphNode[] {
  const tablesBehind = new Map(plan.views?.map(({ key, reads }) => [key, reads]));
  return [
    ...planNodes(plan).map((node) => {
      const { key, renamedFrom, tags, upstream } = node;
      // A table rule reads the entity's own table, perhaps through a view. Neither is an input.
      const inputs = namedInputs(node, upstream).flatMap((input) => {
        const behind = tablesBehind.get(input) ?? [];
        return behind.some((table) => table === key) ? behind : input;
      });
      return { key, renamedFrom, tags, inputs: [...new Set(inputs)].filter((one) => one !== key) };
    }),
    ...(plan.views ?? []).map((view) => ({
      key: view.key,
      tags: view.tags,
      inputs: namedInputs(view, view.reads),
    })),
  ];
}

/** The tables and views that something names, given all the stored tables that it reads. */
export function namedInputs(
  { views = [], namedTables }: Pick<NodePlan, 'views' | 'namedTables'>,
  reads: readonly EntityKey[],
): EntityKey[] {
  return [...(namedTables ?? reads), ...views];
}
