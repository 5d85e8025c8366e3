import type { PipelineDefinition } from '../pipeline/definition.ts';
import { type EntityKey, LAYERS, tableName } from '../pipeline/names.ts';
import { DEFAULT_STAGE } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { type ParsedEntity, parsePipeline } from '../pipeline/schema/pipeline.ts';
import { refusal } from '../pipeline/schema/validate.ts';
import { compileEntity, type UnplacedEntity } from './compile-entity.ts';
import { compileTasks } from './compile-tasks.ts';
import { EntityScope } from './entity-scope.ts';
import { readRenames } from './renames.ts';
import { SqlParser } from './sql-parser.ts';
import { assignWaves } from './waves.ts';

/** Turns a definition into a Plan, or refuses it with all that is wrong. `folder` is its file's. */
export async function compile(definition: PipelineDefinition, folder: string = '.'): Promise<Plan> {
  const pipeline = parsePipeline(definition);
  const subject = `pipeline ${pipeline.name}`;
  const declared = new Map<EntityKey, ParsedEntity>(
    LAYERS.flatMap((layer) =>
      Object.entries(pipeline[layer]).map(
        ([name, entity]) => [`${layer}:${name}`, entity] as const,
      ),
    ),
  );
  const { renames, problems } = readRenames(declared);
  const around = {
    entities: new Set(declared.keys()),
    renames,
    params: [...Object.keys(pipeline.params), 'stage'],
    folder,
  };

  const entities: UnplacedEntity[] = [];
  const { tasks, problems: taskProblems } = await SqlParser.use(async (parser) => {
    for (const [key, entity] of declared) {
      const scope = new EntityScope(key, { ...around, parser });
      entities.push(await compileEntity(pipeline, entity, scope));
      problems.push(...scope.problems);
    }
    return compileTasks(pipeline, { ...around, parser });
  });
  problems.push(...taskProblems, ...sharedHandoffs(entities));
  if (problems.length > 0) throw refusal(subject, problems);

  const order = assignWaves(new Map(entities.map(({ key, upstream }) => [key, upstream])));
  if ('cycle' in order) {
    const path = order.cycle.map(tableName).join(' → ');
    throw refusal(subject, [
      `there is a cycle, where each reads the next: ${path}. Remove one of these reads.`,
    ]);
  }
  const { name, params, secrets, runTimeoutMinutes, maxConcurrency, maxConsecutiveFailures } =
    pipeline;
  const placed = entities.map((entity) => ({
    ...entity,
    wave: order.waves.get(entity.key) as number,
  }));
  const lastWave = placed.reduce((last, { wave }) => Math.max(last, wave), 0);
  const plan: Plan = {
    name,
    stage: DEFAULT_STAGE,
    params,
    secrets,
    runTimeoutMinutes,
    maxConcurrency,
    maxConsecutiveFailures,
    entities: placed.sort((a, b) => a.wave - b.wave),
    tasks: tasks.map((task) => ({ ...task, wave: lastWave + 1 })),
  };
  // Through JSON, so that a local run has exactly the Plan that a Lambda would read from its file.
  return JSON.parse(JSON.stringify(plan)) as Plan;
}

/** The upstream keeps a version until it has been taken once. */
function sharedHandoffs(entities: readonly UnplacedEntity[]): string[] {
  const takers = new Map<string, EntityKey>();
  return entities.flatMap(({ key, source }) => {
    if (source.kind !== 'handoff') return [];
    const first = takers.get(source.from);
    takers.set(source.from, first ?? key);
    return first
      ? `${tableName(key)}.handoff names ${source.from}, which ${tableName(first)} takes; read that table instead`
      : [];
  });
}
