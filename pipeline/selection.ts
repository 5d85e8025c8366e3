import { PipelineConfigurationError } from './errors.ts';
import { type EntityKey, keyOfTable, splitKey } from './names.ts';
import type { EntityPlan, Plan } from './plan.ts';
import { isBackfill, type RunScope } from './run-options.ts';
import { didYouMean } from './text.ts';

/** The entities called `name`, `layer:name` or `layer.name`. A bare name can match in each layer. */
export function findEntities(plan: Plan, name: string): EntityPlan[] {
  const found = plan.entities.filter(
    ({ key }) => key === keyOfTable(name) || splitKey(key).name === name,
  );
  if (found.length > 0) return found;
  const keys = plan.entities.map(({ key }) => key);
  const known = /[:.]/.test(name) ? keys : [...new Set(keys.map((key) => splitKey(key).name))];
  throw new PipelineConfigurationError(`Pipeline ${plan.name} has no entity ${name}.`, {
    suggestion: didYouMean(name, known),
  });
}

export function findEntity(plan: Plan, name: string): EntityPlan {
  const found = findEntities(plan, name);
  if (found.length === 1) return found[0] as EntityPlan;
  throw new PipelineConfigurationError(`${name} is in more than one layer.`, {
    suggestion: `Say ${found.map(({ key }) => key).join(' or ')}.`,
  });
}

/** The entities that a run covers, in the plan's order. */
export function selectEntities(plan: Plan, scope: RunScope): EntityPlan[] {
  // What is built on a reprocessed range must be reprocessed with it.
  const selectors = scope.select?.map((term) => (isBackfill(scope) ? `${term}+` : term));
  const named = selectors && new Set(selectors.flatMap((term) => [...expand(plan, term)]));
  const selected = plan.entities.filter(
    ({ key }) => (named?.has(key) ?? true) && (scope.layers?.includes(splitKey(key).layer) ?? true),
  );

  if (selected.length === 0) {
    throw new PipelineConfigurationError('The selection matches no entity.', {
      suggestion: 'Widen --layers or --select; steplake graph lists the entities.',
    });
  }
  if (isBackfill(scope) && !selected.some(({ timeColumn }) => timeColumn)) {
    throw new PipelineConfigurationError('No selected entity has a range to reprocess.', {
      suggestion: 'Give the entity a timeColumn, or use --mode full-refresh.',
    });
  }
  return selected;
}

function expand(plan: Plan, term: string): Set<EntityKey> {
  const roots = findEntities(plan, term.replace(/^\+|\++$/g, '')).map(({ key }) => key);
  const [upstream, downstream] = [new Set(roots), new Set(roots)];
  // The plan is in dependency order, so one sweep each way reaches everything.
  if (term.startsWith('+')) {
    for (const entity of plan.entities.toReversed()) {
      if (upstream.has(entity.key)) for (const key of entity.upstream) upstream.add(key);
    }
  }
  if (term.endsWith('+')) {
    for (const entity of plan.entities) {
      if (entity.upstream.some((key) => downstream.has(key))) downstream.add(entity.key);
    }
  }
  return new Set([...upstream, ...downstream]);
}
