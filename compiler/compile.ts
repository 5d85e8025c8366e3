import pMap from 'p-map';
import type { PipelineDefinition } from '../pipeline/definition.ts';
import { type EntityKey, FEEDS, LAYERS, type NodeKey, tableName } from '../pipeline/names.ts';
import { packageVersion } from '../pipeline/package-file.ts';
import { DEFAULT_STAGE } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import { predecessorsOf } from '../pipeline/plan.ts';
import {
  isView,
  type ParsedEntity,
  type ParsedPipeline,
  type ParsedView,
  parsePipeline,
} from '../pipeline/schema/pipeline.ts';
import { refusal } from '../pipeline/schema/validate.ts';
import { readsOf } from '../pipeline/traits.ts';
import { compileEntity, type UnplacedEntity } from './compile-entity.ts';
import { compileFeeds, compileFreshness, withBackfills, withFeedMarks } from './compile-health.ts';
import { withIncrementalFacts } from './compile-incremental.ts';
import { compileMacros } from './compile-macros.ts';
import { withSubjects } from './compile-subjects.ts';
import { compileTasks } from './compile-tasks.ts';
import { compileViews, throughViews } from './compile-views.ts';
import { EntityScope } from './entity-scope.ts';
import { maskProblems } from './masks.ts';
import { readRenames } from './renames.ts';
import { PARSED_TOGETHER, SqlParser } from './sql-parser.ts';
import { assignWaves, describeCycle } from './waves.ts';

interface Compiled {
  readonly entity: UnplacedEntity;
  readonly scope: EntityScope;
}

/** Turns a definition into a Plan, or refuses it with all that is wrong. `folder` is its file's. */
export async function compile(definition: PipelineDefinition, folder: string = '.'): Promise<Plan> {
  const pipeline = parsePipeline(definition);
  const subject = `pipeline ${pipeline.name}`;
  const declared = new Map<EntityKey, ParsedEntity>();
  const declaredViews = new Map<EntityKey, ParsedView>();
  for (const layer of LAYERS) {
    for (const [name, entity] of Object.entries<ParsedEntity | ParsedView>(pipeline[layer])) {
      if (isView(entity)) declaredViews.set(`${layer}:${name}`, entity);
      else declared.set(`${layer}:${name}`, entity);
    }
  }
  const { renames, problems } = readRenames(declared);
  const names = {
    entities: new Set([...declared.keys(), ...declaredViews.keys()]),
    renames,
    params: [...Object.keys(pipeline.params), 'stage'],
    folder,
  };
  // What uses a broken macro or view would only repeat its problem.
  const sound = <Result extends { problems: string[] }>(result: Result): Result => {
    if (result.problems.length > 0) throw refusal(subject, [...problems, ...result.problems]);
    return result;
  };
  const around = await SqlParser.use(async (parser) => {
    const bare = { ...names, parser, macros: new Map(), views: new Map() };
    const { macros } = sound(await compileMacros(pipeline.macros, bare));
    const { views } = sound(await compileViews(declaredViews, { ...bare, macros }));
    return { ...names, macros, views };
  });

  const compiled: UnplacedEntity[] = [];
  const { tasks, feeds } = await SqlParser.use(async (parser) => {
    const compileOne = async ([key, declaration]: [EntityKey, ParsedEntity]): Promise<Compiled> => {
      const scope = new EntityScope(key, { ...around, parser });
      return { entity: await compileEntity(pipeline, declaration, scope), scope };
    };
    for (const { entity, scope } of await pMap(declared, compileOne, {
      concurrency: PARSED_TOGETHER,
    })) {
      compiled.push(entity);
      problems.push(...scope.problems);
    }
    const { tasks, problems: taskProblems } = await compileTasks(pipeline, { ...around, parser });
    const scope = new EntityScope(FEEDS, { ...around, parser });
    const feeds = await compileFeeds(pipeline, compiled, scope);
    problems.push(...taskProblems, ...scope.problems);
    return { tasks: [...tasks, ...compileFreshness(pipeline, compiled)], feeds };
  });
  const named = withSubjects(pipeline, { entities: compiled, views: around.views });
  const entities = withFeedMarks(named.entities, feeds).map((entity) =>
    withBackfills(entity, feeds),
  );
  problems.push(...named.problems, ...sharedHandoffs(entities), ...undeclaredWebhook(pipeline));
  problems.push(...entities.flatMap((entity) => maskProblems(pipeline, entity)));
  if (problems.length > 0) throw refusal(subject, problems);

  const early = feeds ? [feeds] : [];
  const order = assignWaves(
    new Map([...entities, ...early].map((node) => [node.key, predecessorsOf(node)])),
  );
  if ('cycle' in order) {
    const path = throughViews(order.cycle, entities, around.views);
    throw refusal(subject, [describeCycle(path, cycleRemedy(order.cycle, entities))]);
  }
  const { name, params, secrets, runTimeoutMinutes, maxConcurrency, maxConsecutiveFailures } =
    pipeline;
  const place = <Node extends { key: NodeKey }>(node: Node): Node & { wave: number } => ({
    ...node,
    wave: order.waves.get(node.key) as number,
  });
  const lastWave = [...order.waves.values()].reduce((last, wave) => Math.max(last, wave), 0);
  const plan: Plan = {
    version: packageVersion(),
    name,
    stage: DEFAULT_STAGE,
    params,
    secrets,
    notify: pipeline.notify,
    runTimeoutMinutes,
    maxConcurrency,
    maxConsecutiveFailures,
    entities: (await withIncrementalFacts(entities)).map(place).sort((a, b) => a.wave - b.wave),
    tasks: [...early.map(place), ...tasks.map((task) => ({ ...task, wave: lastWave + 1 }))],
    views: around.views.size > 0 ? [...around.views.values()] : undefined,
    macros: around.macros.size > 0 ? pipeline.macros : undefined,
  };
  // Through JSON, so that a local run has exactly the Plan that a Lambda would read from its file.
  return JSON.parse(JSON.stringify(plan)) as Plan;
}

function cycleRemedy(
  cycle: readonly NodeKey[],
  entities: readonly UnplacedEntity[],
): string | undefined {
  for (const [index, key] of cycle.entries()) {
    const entity = entities.find((one) => one.key === key);
    const read = entity?.ruleReads.find((table) => table === cycle[index + 1]);
    if (!entity || !read || readsOf(entity).includes(read)) continue;
    return `Only a rule of ${tableName(key)} reads ${tableName(read)}. Move that rule to checks, which run after both tables: see docs/checks.md.`;
  }
  return undefined;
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

function undeclaredWebhook({ notify, secrets }: ParsedPipeline): string[] {
  return !notify || secrets.includes(notify.webhook.secret)
    ? []
    : ['notify.webhook.secret names no declared secret; add its name to secrets'];
}
