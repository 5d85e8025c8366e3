import { PipelineConfigurationError } from './errors.ts';
import { Graph, type GraphNode } from './graph.ts';
import type { EntityKey, NodeKey } from './names.ts';
import type { EntityPlan, Plan } from './plan.ts';
import { type PlanNode, planNodes } from './plan.ts';
import { isBackfill, type RunScope } from './run-options.ts';
import {
  isCalled,
  matches,
  parseSelector,
  requireMatch,
  type Selector,
  unknownName,
} from './selectors.ts';

export { isCalled };

export const NOTHING_CHANGED = 'Nothing changed in the selection.';

export interface SelectionScope extends RunScope {
  /** What the selector `changed` stands for. Without it, that selector is refused. */
  readonly changed?: readonly EntityKey[];
}

/** The entities called `name`, `layer:name` or `layer.name`. A bare name can match in each layer. */
export function findEntities(plan: Plan, name: string): EntityPlan[] {
  const found = plan.entities.filter(({ key }) => isCalled(key, name));
  if (found.length > 0) return found;
  const view = plan.views?.find(({ key }) => isCalled(key, name));
  throw view ? storesNothing(view.key) : unknownName(plan, plan.entities, name);
}

function storesNothing(view: NodeKey): PipelineConfigurationError {
  return new PipelineConfigurationError(`${view} is a view, and stores nothing.`, {
    suggestion: `Select +${view} for the tables that it reads, or ${view}+ for those that read it.`,
  });
}

export function findEntity(plan: Plan, name: string): EntityPlan {
  const found = findEntities(plan, name);
  requireOneLayer(
    name,
    found.map(({ key }) => key),
  );
  return found[0] as EntityPlan;
}

/** As `findEntity`, but a bare name means the bronze entity, where there is one. */
export function findBronzeFirst(plan: Plan, name: string): EntityPlan {
  return plan.entities.find(({ key }) => key === `bronze:${name}`) ?? findEntity(plan, name);
}

/** Refuses a name that has matched several keys. */
export function requireOneLayer(name: string, matched: readonly NodeKey[]): void {
  if (matched.length <= 1) return;
  throw new PipelineConfigurationError(`${name} is in more than one layer.`, {
    suggestion: `Say ${matched.join(' or ')}.`,
  });
}

/** Whether the stored tables must be asked before a selection is known. */
export function usesChanged(plan: Plan, scope: RunScope): boolean {
  return selectorsOf(plan, scope).some(({ kind }) => kind === 'changed');
}

/** All that is selected, views included. It is empty only if `changed` is all that was asked for. */
export function selectKeys(plan: Plan, scope: SelectionScope): NodeKey[] {
  for (const selector of selectorsOf(plan, scope)) requireMatch(plan, selector, scope.changed);
  const changed = new Set(scope.changed);
  const selected = matching(plan, scope, (selector, node) => matches(selector, node, changed));
  const mayBeEmpty = scope.select?.every((term) => parseSelector(plan, term).kind === 'changed');
  if (selected.length > 0 || mayBeEmpty) return selected;
  throw new PipelineConfigurationError('The selection matches no entity.', {
    suggestion:
      'Widen --layers or --select, or narrow --exclude; steplake graph lists the entities.',
  });
}

export function selectEntities(plan: Plan, scope: SelectionScope): EntityPlan[] {
  return selectNodes(plan, scope).filter((node) => node.kind === 'entity');
}

/** For a command that acts on tables alone, and would else report success over nothing. */
export function selectTables(plan: Plan, scope: SelectionScope): EntityPlan[] {
  const nodes = selectNodes(plan, scope);
  const tables = nodes.filter((node) => node.kind === 'entity');
  const [task] = nodes;
  if (tables.length > 0 || !task) return tables;
  throw new PipelineConfigurationError(`The selection has no table, as ${task.key} is a task.`, {
    suggestion: `Select +${task.key} for the tables that it is built on.`,
  });
}

/** What a new run covers, in the plan's order. */
export function selectNodes(plan: Plan, scope: SelectionScope): PlanNode[] {
  const keys = selectKeys(plan, scope);
  const selected = nodesAmong(plan, keys);
  if (keys[0] && selected.length === 0) throw storesNothing(keys[0]);
  const hasRange = selected.some((node) => node.kind === 'entity' && node.timeColumn);
  if (isBackfill(scope) && keys.length > 0 && !hasRange) {
    throw new PipelineConfigurationError('No selected entity has a range to reprocess.', {
      suggestion: 'Give the entity a timeColumn, or use --mode full-refresh.',
    });
  }
  return selected;
}

/** The same for a run under way, whose names a deployment may since have changed or removed. */
export function reselectNodes(plan: Plan, scope: SelectionScope): PlanNode[] {
  const changed = new Set(scope.changed);
  const keys = matching(plan, scope, (selector, node) =>
    [node.key, node.renamedFrom].some((key) => key && matches(selector, { ...node, key }, changed)),
  );
  return nodesAmong(plan, keys);
}

function nodesAmong(plan: Plan, keys: readonly NodeKey[]): PlanNode[] {
  const wanted = new Set(keys);
  return planNodes(plan).filter(({ key }) => wanted.has(key));
}

function selectorsOf(plan: Plan, { select = [], exclude = [] }: RunScope): Selector[] {
  return [...select, ...exclude].map((term) => parseSelector(plan, term));
}

function matching(
  plan: Plan,
  scope: RunScope,
  isMatch: (selector: Selector, node: GraphNode) => boolean,
): NodeKey[] {
  const graph = Graph.of(plan);
  const expand = (term: string): NodeKey[] => {
    const selector = parseSelector(plan, term);
    const roots = graph.nodes.filter((node) => isMatch(selector, node)).map(({ key }) => key);
    return [
      ...(selector.withUpstream ? graph.withUpstream(roots) : roots),
      ...(selector.withDownstream ? graph.withDownstream(roots) : []),
    ];
  };
  // What is built on a reprocessed range must be reprocessed with it.
  const named =
    scope.select &&
    new Set(scope.select.flatMap((term) => expand(isBackfill(scope) ? `${term}+` : term)));
  const excluded = new Set(scope.exclude?.flatMap(expand));
  return graph.nodes
    .map(({ key }) => key)
    .filter(
      (key) =>
        (named?.has(key) ?? true) &&
        !excluded.has(key) &&
        (scope.layers?.some((layer) => key.startsWith(`${layer}:`)) ?? true),
    );
}
