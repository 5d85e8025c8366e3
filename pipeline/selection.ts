import { PipelineConfigurationError } from './errors.ts';
import { type EntityKey, keyOfTable, splitKey } from './names.ts';
import type { EntityPlan, Plan } from './plan.ts';
import { isBackfill, type RunScope } from './run-options.ts';
import { didYouMean } from './text.ts';

/** The entities called `name`, `layer:name` or `layer.name`. A bare name can match in each layer. */
export function findEntities(plan: Plan, name: string): EntityPlan[] {
  const found = plan.entities.filter(({ key }) => isCalled(key, name));
  if (found.length > 0) return found;
  const keys = plan.entities.map(({ key }) => key);
  const known = /[:.]/.test(name) ? keys : [...new Set(keys.map((key) => splitKey(key).name))];
  const heir = plan.entities.find(({ renamedFrom }) => isCalled(renamedFrom, name));
  throw new PipelineConfigurationError(`Pipeline ${plan.name} has no entity ${name}.`, {
    suggestion: heir ? `It is now ${heir.key}.` : didYouMean(name, known),
  });
}

export function isCalled(key: EntityKey | undefined, name: string): boolean {
  return key !== undefined && (key === keyOfTable(name) || splitKey(key).name === name);
}

export function findEntity(plan: Plan, name: string): EntityPlan {
  const found = findEntities(plan, name);
  if (found.length === 1) return found[0] as EntityPlan;
  throw new PipelineConfigurationError(`${name} is in more than one layer.`, {
    suggestion: `Say ${found.map(({ key }) => key).join(' or ')}.`,
  });
}

/** The entities that a new run covers, in the plan's order. */
export function selectEntities(plan: Plan, scope: RunScope): EntityPlan[] {
  const selected = matching(plan, scope, (name) => findEntities(plan, name));
  if (selected.length === 0) {
    throw new PipelineConfigurationError('The selection matches no entity.', {
      suggestion:
        'Widen --layers or --select, or narrow --exclude; steplake graph lists the entities.',
    });
  }
  if (isBackfill(scope) && !selected.some(({ timeColumn }) => timeColumn)) {
    throw new PipelineConfigurationError('No selected entity has a range to reprocess.', {
      suggestion: 'Give the entity a timeColumn, or use --mode full-refresh.',
    });
  }
  return selected;
}

/** The same for a run under way, whose names a deployment may since have changed or removed. */
export function reselectEntities(plan: Plan, scope: RunScope): EntityPlan[] {
  return matching(plan, scope, (name) =>
    plan.entities.filter(
      ({ key, renamedFrom }) => isCalled(key, name) || isCalled(renamedFrom, name),
    ),
  );
}

type Find = (name: string) => EntityPlan[];

function matching(plan: Plan, scope: RunScope, find: Find): EntityPlan[] {
  const keysOf = (terms: readonly string[]): Set<EntityKey> =>
    new Set(terms.flatMap((term) => [...expand(plan, term, find)]));
  // What is built on a reprocessed range must be reprocessed with it.
  const named =
    scope.select && keysOf(scope.select.map((term) => (isBackfill(scope) ? `${term}+` : term)));
  const excluded = keysOf(scope.exclude ?? []);
  return plan.entities.filter(
    ({ key }) =>
      (named?.has(key) ?? true) &&
      !excluded.has(key) &&
      (scope.layers?.includes(splitKey(key).layer) ?? true),
  );
}

function expand(plan: Plan, term: string, find: Find): Set<EntityKey> {
  const roots = find(term.replace(/^\+|\++$/g, '')).map(({ key }) => key);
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
