import { FolderStore } from '../lambdas/store/folder-store.ts';
import { fingerprint } from '../pipeline/fingerprint.ts';
import { packageFile } from '../pipeline/package-file.ts';
import type { Plan } from '../pipeline/plan.ts';
import { machineShapeOf } from '../statemachines/machine-shape.ts';

// The cache is in dist/, so that a build or an upgrade clears it.
const cache = new FolderStore(packageFile('dist/machines'));

/** The pipeline's state machine. Loading CDK takes half a second, so the result is kept. */
export async function machineFor(plan: Plan): Promise<object> {
  const shape = machineShapeOf(plan);
  const key = `${fingerprint(shape)}.json`;
  const cached = await cache.get(key);
  if (cached) return JSON.parse(cached.toString()) as object;

  const { synthesize } = await import('../statemachines/synthesize.ts');
  const machine = synthesize(shape);
  // If the installation is read-only, the machine is synthesized again at each start.
  await cache.put(key, JSON.stringify(machine)).catch(() => {});
  return machine;
}
