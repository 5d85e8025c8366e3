import { LOAD_CHECK } from '../../pipeline/aws-settings.ts';
import type { PipelineDefinition } from '../../pipeline/definition.ts';
import { maintainTable } from '../maintenance/maintain.ts';
import { memoryLimitOf } from '../worker/memory.ts';
import { serve } from '../worker/serve.ts';
import { runStep } from '../worker/wiring.ts';
import { awsPlaces } from './aws-places.ts';
import { pointStacksAtProject } from './bundle-places.ts';
import {
  deployedEngine,
  deployedPlan,
  deployedSettings,
  deployedSparkDriver,
} from './environment.ts';
import { secretsManagerReader } from './secrets-manager.ts';

/** The worker's child process. The construct bundles a call of this with the user's pipeline file. */
export async function startChild(load: () => Promise<PipelineDefinition>): Promise<void> {
  pointStacksAtProject();
  const check = process.argv[2];
  if (check === LOAD_CHECK.withPipeline) await load();
  // The pipeline file may have opened a connection or set a timer.
  if (check) process.exit(0);

  // A bundled module is run once, so a failure to load must be kept for later attempts.
  let definition: Promise<PipelineDefinition> | undefined;
  serveSteps(() => {
    definition ??= load();
    return definition;
  });
}

function serveSteps(definition: () => Promise<PipelineDefinition>): void {
  const plan = deployedPlan();
  const world = {
    ...awsPlaces(deployedSettings(), plan, deployedSparkDriver()),
    plan,
    definition,
    readSecret: secretsManagerReader(),
  };
  const memoryLimitMiB = memoryLimitOf(memoryMiB());

  serve({
    maintain: ({ entity, retentionHours }, { folder }) =>
      maintainTable(world, entity, retentionHours, { folder, memoryLimitMiB }),
    step: (request, { folder, ...controls }) =>
      runStep(request, { ...world, database: { folder, memoryLimitMiB } }, controls),
  });
}

function memoryMiB(): number {
  const engine = deployedEngine();
  return engine
    ? engine.memoryMiB / engine.limits.entities
    : Number(process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE);
}
