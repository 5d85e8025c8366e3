import { readFile } from 'node:fs/promises';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { fingerprint } from '../pipeline/fingerprint.ts';
import { packageFile } from '../pipeline/package-file.ts';
import type { Plan } from '../pipeline/plan.ts';
import { machineShapeOf } from '../statemachines/machine-shape.ts';

// For a process that works in many state folders, as the simulation does.
const synthesized = new Map<string, string>();

/** The pipeline's state machine. Loading CDK takes most of a second, so the result is kept. */
export async function machineFor(plan: Plan, cache: ObjectStore): Promise<object> {
  const shape = machineShapeOf(plan);
  const recipe = await readFile(packageFile('dist/statemachines/pipeline-machine.js'), 'utf8');
  const key = `machine-${fingerprint([shape, recipe])}.json`;
  const cached = await cache.get(key);
  if (cached) return JSON.parse(cached.toString()) as object;

  const { synthesize } = await import('../statemachines/synthesize.ts');
  const json = synthesized.get(key) ?? JSON.stringify(synthesize(shape));
  synthesized.set(key, json);
  await cache.put(key, json);
  return JSON.parse(json) as object;
}
