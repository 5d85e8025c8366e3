import type { DiffOptions } from '../lambdas/step/preview/diff-entities.ts';
import type { PreviewOptions } from '../lambdas/step/preview/preview-entity.ts';
import type { Deployment } from '../ops/deployment.ts';
import { resolveSelection } from '../ops/select.ts';
import { PipelineConfigurationError, PipelineExecutionError } from '../pipeline/errors.ts';
import type { Log } from '../pipeline/log.ts';
import type { EntityKey } from '../pipeline/names.ts';
import { type GivenParams, requireParams } from '../pipeline/params.ts';
import type { Plan } from '../pipeline/plan.ts';
import type { DiffReport, Preview } from '../pipeline/preview-report.ts';
import type { RunScope } from '../pipeline/run-options.ts';
import { requireOneLayer, usesChanged } from '../pipeline/selection.ts';
import { isCalled, unknownName } from '../pipeline/selectors.ts';
import { type Folders, requireEntry } from './folders.ts';
import { LocalWorkers } from './local-workers.ts';

/** The pipeline file at hand, and the deployment whose data it is tried on. */
export interface PreviewTarget {
  readonly deployment: Deployment;
  /** The project's folders for a stage. */
  readonly foldersOf: (stage: string) => Folders;
  readonly params?: GivenParams;
  readonly log: Log;
}

export type DiffRequest = Omit<DiffOptions, 'entities' | 'params'> &
  Pick<RunScope, 'select' | 'exclude'>;

export async function previewEntity(
  target: PreviewTarget,
  name: string,
  options: Omit<PreviewOptions, 'entity' | 'params'>,
): Promise<Preview> {
  const result = await withCompiled(target, (workers, plan, params) =>
    workers.request('preview', { ...options, params, entity: keyCalled(plan, name) }),
  );
  if ('rows' in result) return result;
  throw new PipelineExecutionError(`${result.entity}: ${result.message}`);
}

function keyCalled(plan: Plan, name: string): EntityKey {
  const all = [...plan.entities, ...(plan.views ?? [])];
  const matched = all.map(({ key }) => key).filter((key) => isCalled(key, name));
  requireOneLayer(name, matched);
  if (matched[0]) return matched[0];
  throw unknownName(plan, all, name);
}

export function diffSelection(
  target: PreviewTarget,
  { select, exclude, ...options }: DiffRequest,
): Promise<DiffReport> {
  return withCompiled(target, async (workers, plan, params) => {
    const entities = await tablesToCompare(target, plan, { select, exclude, params });
    return workers.request('diff', { ...options, params, entities });
  });
}

/** Views and tasks have no table, and no run builds a disabled entity. */
async function tablesToCompare(
  { deployment, log }: PreviewTarget,
  plan: Plan,
  scope: RunScope,
): Promise<EntityKey[]> {
  const keys = new Set(await resolveSelection(deployment, plan, scope));
  const selected = plan.entities.filter(({ key }) => keys.has(key));
  for (const { key, enabled } of selected)
    if (!enabled) log({ level: 'warn', entity: key, message: 'left out, as it is disabled' });
  const tables = selected.filter(({ enabled }) => enabled).map(({ key }) => key);
  if (tables.length > 0 || usesChanged(plan, scope)) return tables;
  throw new PipelineConfigurationError('The selection has no table to compare.', {
    suggestion: 'Select an enabled entity. For a view, write NAME+ to compare what reads it.',
  });
}

async function withCompiled<Result>(
  { deployment, foldersOf, params: given, log }: PreviewTarget,
  work: (workers: LocalWorkers, plan: Plan, params: GivenParams) => Promise<Result>,
): Promise<Result> {
  const { stage, settings, params: deployed } = await deployment.engineAccess();
  const folders = foldersOf(stage);
  requireEntry(folders);
  const workers = new LocalWorkers(folders, log, { settings });
  try {
    const plan = await workers.compile();
    // The file at hand may no longer declare a parameter that the stack was deployed with.
    const kept = Object.entries(deployed ?? {}).filter(([name]) =>
      Object.hasOwn(plan.params, name),
    );
    const params = { ...Object.fromEntries(kept), ...given };
    requireParams(plan, params);
    return await work(workers, plan, params);
  } finally {
    await workers.close();
  }
}
