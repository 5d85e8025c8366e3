import type {
  BronzeEntity,
  DerivedEntity,
  Module,
  ParamDeclarations,
  PipelineDefinition,
} from './definition.ts';
import { combineModules } from './schema/modules.ts';
import { parsePipeline } from './schema/pipeline.ts';

/**
 * Declares a pipeline. Make the result the default export of `pipeline.ts`.
 *
 * @example
 * export default definePipeline({
 *   name: 'shop',
 *   bronze: {
 *     orders: { files: 'orders/*.csv', columns: { id: 'bigint' }, rules: { id: 'id > 0' } },
 *   },
 * });
 */
export function definePipeline<Params extends ParamDeclarations = ParamDeclarations>(
  definition: PipelineDefinition<Params>,
): PipelineDefinition<Params> {
  const combined = combineModules(definition);
  parsePipeline(combined);
  return combined;
}

/**
 * Declares some of a pipeline's entities, for its `modules`. They are checked with the pipeline.
 *
 * @example
 * export const sales = defineModule<typeof params>({ bronze: { orders }, gold: { revenue } });
 */
export function defineModule<Params extends ParamDeclarations = ParamDeclarations>(
  module: Module<Params>,
): Module<Params> {
  return module;
}

/** Declares one bronze entity apart from its pipeline. */
export function defineBronze<Params extends ParamDeclarations = ParamDeclarations>(
  entity: BronzeEntity<Params>,
): BronzeEntity<Params> {
  return entity;
}

/** Declares one silver entity apart from its pipeline. */
export function defineSilver<Params extends ParamDeclarations = ParamDeclarations>(
  entity: DerivedEntity<Params>,
): DerivedEntity<Params> {
  return entity;
}

/** Declares one gold entity apart from its pipeline. */
export const defineGold: typeof defineSilver = defineSilver;
