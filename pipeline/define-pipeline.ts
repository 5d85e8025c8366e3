import type { PipelineDefinition } from './definition.ts';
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
export function definePipeline(definition: PipelineDefinition): PipelineDefinition {
  parsePipeline(definition);
  return definition;
}
