// Which engine an entity goes to.
import { fingerprint } from '../../../pipeline/fingerprint.ts';
import type { EntityPlan, Placement, Plan } from '../../../pipeline/plan.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import {
  type Assignment,
  type EngineRegistry,
  type Heartbeat,
  nameOfTurn,
  type Turn,
} from './engine-registry.ts';

export type PlacedEntity = EntityPlan & { readonly placement: Placement };

const MISSED_BEATS = 4;

export function isPlaced(node: {
  readonly kind: string;
  readonly placement?: Placement;
}): node is PlacedEntity {
  return node.placement !== undefined;
}

/**
 * A hash of all that affects how an engine runs this entity. Changes to other entities do not alter
 * it.
 */
export function definitionOf(
  { stage, params, deployedParams = {} }: Plan,
  { wave: _wave, ...entity }: EntityPlan,
): string {
  return fingerprint([stage, params, deployedParams, entity]);
}

export function hasLabels(
  engine: Pick<Heartbeat, 'labels'>,
  { labels }: Pick<Placement, 'labels'>,
): boolean {
  return labels.every((label) => engine.labels.includes(label));
}

export function isFresh({ at, every }: Heartbeat): boolean {
  return Date.now() - at < MISSED_BEATS * every;
}

/** By semantic versioning, under which each 0.x may break. */
function areCompatible(a: string, b: string): boolean {
  const series = (version: string): string | undefined => /^(0\.)?\d+/.exec(version)?.[0];
  return series(a) === series(b);
}

/** Why an engine can take no more work at all, if it cannot. */
export function whyUnavailable(engine: Heartbeat, running: number): string | undefined {
  const { limits, cpuPercent, memoryPercent, at } = engine;
  if (!isFresh(engine)) return `has sent no heartbeat since ${new Date(at).toISOString()}`;
  if (running >= limits.entities)
    return `is running ${count(running, 'entity', 'entities')}, its limit`;
  if (cpuPercent > limits.cpuPercent) return `is over ${limits.cpuPercent}% of CPU`;
  return memoryPercent > limits.memoryPercent
    ? `is over ${limits.memoryPercent}% of memory`
    : undefined;
}

function whyUnfit(engine: Heartbeat, plan: Plan, entity: PlacedEntity): string | undefined {
  if (!areCompatible(engine.version, plan.version))
    return `has steplake ${engine.version}, and the pipeline ${plan.version}`;
  return engine.definitions[entity.key] === definitionOf(plan, entity)
    ? undefined
    : 'has another definition of it, and must be restarted on the current code';
}

/** Gives the turn to the fit engine that runs the fewest entities, or says why there is none. */
export async function place(
  registry: EngineRegistry,
  plan: Plan,
  entity: PlacedEntity,
  turn: Turn,
): Promise<Assignment | { why: string }> {
  const isIt = (assignment: Assignment): boolean => nameOfTurn(assignment) === nameOfTurn(turn);
  let why = '';
  const after = await registry.change(async (record) => {
    if (record.assignments.some(isIt)) return undefined;
    const candidates = (await registry.heartbeats(record.engines))
      .filter((engine) => hasLabels(engine, entity.placement))
      .map((engine) => {
        const running = record.assignments.filter(
          (assignment) => assignment.engine === engine.id,
        ).length;
        return {
          id: engine.id,
          running,
          refusal: whyUnavailable(engine, running) ?? whyUnfit(engine, plan, entity),
        };
      });
    const [best] = candidates
      .filter(({ refusal }) => !refusal)
      .sort((a, b) => a.running - b.running);
    if (best)
      return { ...record, assignments: [...record.assignments, { ...turn, engine: best.id }] };

    const start = `start one with steplake engine --labels ${entity.placement.labels.join()}`;
    why =
      listSome(candidates.map(({ id, refusal }) => `${id} ${refusal}`)) ||
      `none has the labels; ${start}`;
    return undefined;
  });
  return after.assignments.find(isIt) ?? { why };
}
