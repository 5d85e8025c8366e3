import type { PipelineDefinition } from '../../pipeline/definition.ts';
import { maintainTable } from '../maintenance/maintain.ts';
import type { MaintainRequest } from '../maintenance/maintain-all.ts';
import { runStep } from '../step/run-step.ts';
import type { StepRequest } from '../step/step.ts';
import { serve } from '../worker/serve.ts';
import { awsPeers } from './aws-peers.ts';
import { ledgerOnDynamoDb, storesOnS3 } from './clients.ts';
import { deployedPlan, deployedSettings } from './environment.ts';
import { secretsManagerReader } from './secrets-manager.ts';
import { snsNotices } from './sns-notices.ts';

// DuckDB overshoots its limit by up to as much again, and two Node processes need room too.
const SHARE_OF_MEMORY = 0.4;

/** The worker's child process. The construct bundles a call of this with the user's pipeline file. */
export function serveSteps(definition: () => Promise<PipelineDefinition>): void {
  const settings = deployedSettings();
  const ledger = ledgerOnDynamoDb(settings);
  const plan = deployedPlan();
  const world = {
    ...storesOnS3(settings),
    ledger: async () => ledger,
    peers: awsPeers(settings),
    plan,
    notify: snsNotices(settings, plan.name),
    definition,
    readSecret: secretsManagerReader(),
  };
  const memoryLimitMiB = Math.floor(
    Number(process.env.AWS_LAMBDA_FUNCTION_MEMORY_SIZE) * SHARE_OF_MEMORY,
  );
  serve({
    maintain: ({ entity, retentionHours }: MaintainRequest, { folder }) =>
      maintainTable(world, entity, retentionHours, { folder, memoryLimitMiB }),
    step: (request: StepRequest, { folder, ...controls }) =>
      runStep(request, { ...world, database: { folder, memoryLimitMiB } }, controls),
  });
}
