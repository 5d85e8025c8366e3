import { Graph } from '../../pipeline/graph.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { type Plan, type PlanNode, planNodes } from '../../pipeline/plan.ts';
import type { RunOptions } from '../../pipeline/run-options.ts';
import { sourceTraits } from '../../pipeline/traits.ts';
import type { Tables } from './dependants.ts';
import type { Survey } from './survey.ts';

/**
 * The run that has the dependants, exports and handoffs follow, if it would have any work. No source
 * is read and no effect is performed, since neither helps an erasure.
 */
export function downstreamRun(
  plan: Plan,
  { scope, tables, marks }: Survey,
): Pick<RunOptions, 'select' | 'exclude' | 'erasure'> | undefined {
  const roots = scope.reached
    .filter(({ inputs }) => inputs.length === 0)
    .map(({ entity }) => entity.key);
  const downstream = Graph.of(plan).withDownstream(roots);
  const nodes = planNodes(plan).filter(({ key }) => downstream.has(key));
  const exclude = leftOut(nodes, tables);
  if (exclude.length === nodes.length) return undefined;

  const rebuild = marks
    ? []
    : scope.reached.filter(({ keeps }) => keeps).map(({ entity }) => entity.key);
  return {
    select: roots.map((key) => `${key}+`),
    exclude: exclude.length > 0 ? exclude : undefined,
    erasure: { rebuild },
  };
}

/** Sources, effects, and what holds nothing and could only fail for want of an input. The nodes are in order. */
function leftOut(nodes: readonly PlanNode[], tables: Tables): NodeKey[] {
  const built = new Set<NodeKey>();
  for (const node of nodes) {
    const isEntity = node.kind === 'entity';
    if (node.kind === 'effect' || (isEntity && !sourceTraits(node.source).derived)) continue;
    const hasInputs = node.upstream.every((key) => built.has(key) || tables(key).content);
    if (hasInputs || (isEntity && tables(node.key).content)) built.add(node.key);
  }
  return nodes.map(({ key }) => key).filter((key) => !built.has(key));
}
