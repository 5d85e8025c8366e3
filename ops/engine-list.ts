import type { Ledger } from '../lambdas/ledger/ledger.ts';
import { EngineRegistry, type Heartbeat } from '../lambdas/run/engines/engine-registry.ts';
import {
  definitionOf,
  hasLabels,
  isFresh,
  isPlaced,
  whyUnavailable,
} from '../lambdas/run/engines/placement.ts';
import type { EntityKey } from '../pipeline/names.ts';
import type { Plan } from '../pipeline/plan.ts';

export interface EngineView
  extends Pick<Heartbeat, 'id' | 'labels' | 'version' | 'limits' | 'cpuPercent' | 'memoryPercent'> {
  readonly status: 'ready' | 'busy' | 'outdated' | 'silent';
  readonly why?: string;
  readonly heartbeatAt: string;
  readonly running: readonly EntityKey[];
}

export async function listEngines(ledger: Ledger, plan: Plan): Promise<EngineView[]> {
  const registry = new EngineRegistry(ledger);
  const { engines, assignments } = await registry.read();
  return (await registry.heartbeats(engines)).map((heartbeat) => {
    const { id, labels, version, limits, cpuPercent, memoryPercent, definitions, at } = heartbeat;
    const running = assignments.filter(({ engine }) => engine === id).map(({ entity }) => entity);
    const changed = plan.entities
      .filter(isPlaced)
      .find(
        (entity) =>
          hasLabels(heartbeat, entity.placement) &&
          definitions[entity.key] !== definitionOf(plan, entity),
      );
    const unavailable = whyUnavailable(heartbeat, running.length);
    const working = unavailable ? 'busy' : changed ? 'outdated' : 'ready';
    const why = unavailable ?? (changed && `has another definition of ${changed.key}`);
    return {
      id,
      labels,
      status: isFresh(heartbeat) ? working : 'silent',
      why,
      running,
      cpuPercent,
      memoryPercent,
      limits,
      version,
      heartbeatAt: new Date(at).toISOString(),
    };
  });
}

/** Warnings for `check` about entities that declare failover and have no backup engine. */
export async function missingBackups(open: () => Ledger, plan: Plan): Promise<string[]> {
  const entities = plan.entities
    .filter(isPlaced)
    .filter(({ placement }) => placement.failovers !== undefined);
  const engines =
    entities.length > 0
      ? (await listEngines(open(), plan)).filter(({ status }) => status !== 'silent')
      : [];
  return entities.flatMap(({ key, placement }) => {
    const fit = engines.filter((engine) => hasLabels(engine, placement)).length;
    return fit >= 2
      ? []
      : `${key}: it has failover and no backup, as ${fit === 0 ? 'no' : 'only one'} engine has its labels. Start ${fit === 0 ? 'two' : 'another'} with steplake engine --labels ${placement.labels.join()}`;
  });
}
