// A view is inlined for its readers. One that a test gives rows for, or tests, becomes a table instead.

import type { PipelineDefinition } from '../pipeline/definition.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import { type EntityKey, LAYERS, tableName } from '../pipeline/names.ts';
import type { Plan } from '../pipeline/plan.ts';
import { combineModules } from '../pipeline/schema/modules.ts';
import { isView } from '../pipeline/schema/pipeline.ts';
import { isCalled } from '../pipeline/selection.ts';
import { incrementalOf } from '../pipeline/traits.ts';
import { compile } from './compile.ts';

const AS_TABLE = { write: { mode: 'overwrite' }, rules: 'unchecked' };

export async function compileWithViewsStored(
  definition: PipelineDefinition,
  folder: string,
  names: readonly string[],
): Promise<Plan> {
  if (names.length === 0) return compile(definition, folder);
  const combined = combineModules(definition);
  // A bare name means the bronze entity, where there is one.
  const isNamed = (key: EntityKey): boolean =>
    names.some((name) => isCalled(key, name) && !Object.hasOwn(combined.bronze ?? {}, name));
  const stored = amended(combined, (key, entity) =>
    isNamed(key) && isView(entity) ? AS_TABLE : undefined,
  );
  try {
    return await compile(stored, folder);
  } catch (error) {
    if (!(error instanceof PipelineConfigurationError)) throw error;
    // A reader's `incremental` may name the table behind such a view, which it no longer reads.
    // A fault of the definition itself is thrown again here.
    const inlined = await compile(definition, folder);
    return compile(
      amended(stored, (key) => followingView(inlined, key, isNamed)),
      folder,
    );
  }
}

function followingView(
  plan: Plan,
  reader: EntityKey,
  isStored: (key: EntityKey) => boolean,
): { incremental: string } | undefined {
  const entity = plan.entities.find(({ key }) => key === reader);
  const table = entity && incrementalOf(entity);
  const view = plan.views?.find(
    ({ key, reads }) =>
      isStored(key) && entity?.views?.includes(key) && table && reads.includes(table),
  );
  return view && { incremental: tableName(view.key) };
}

function amended(
  definition: PipelineDefinition,
  changesTo: (key: EntityKey, entity: unknown) => object | undefined,
): PipelineDefinition {
  const layers = LAYERS.map((layer) => {
    const entities = Object.entries(definition[layer] ?? {}).map(([name, entity]) => {
      const changes = changesTo(`${layer}:${name}`, entity);
      return [name, changes ? { ...entity, ...changes } : entity];
    });
    return [layer, Object.fromEntries(entities)];
  });
  return { ...definition, ...Object.fromEntries(layers) };
}
