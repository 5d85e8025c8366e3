import { totalmem } from 'node:os';
import type { EngineServices } from '../lambdas/run/engines/engine-turn.ts';
import { memoryLimitOf } from '../lambdas/worker/memory.ts';
import type { Deployment } from '../ops/deployment.ts';
import type { AwsSettings } from '../pipeline/aws-settings.ts';
import type { Log } from '../pipeline/log.ts';
import { deployedAs, type GivenParams } from '../pipeline/params.ts';
import { hideDeclaredSecrets } from './environment-secrets.ts';
import type { Folders } from './folders.ts';
import { LocalWorkers } from './local-workers.ts';

export interface EngineSetup {
  /** The pipeline file. */
  readonly entry: string;
  /** How many entities may share the machine's memory. */
  readonly entities: number;
  readonly sparkMaster?: string;
  /** Set when it joins a deployed pipeline. */
  readonly stack?: { readonly settings: AwsSettings; readonly params?: GivenParams };
}

/** An engine on this machine runs the pipeline file at hand, wherever the tables are. */
export async function withEngineWorkers(
  deployment: Deployment,
  folders: Folders,
  { entities, sparkMaster, stack }: EngineSetup,
  log: Log,
  work: (services: EngineServices) => Promise<void>,
): Promise<void> {
  const memoryLimitMiB = memoryLimitOf(totalmem() / entities / 2 ** 20);
  const workers = new LocalWorkers(folders, log, {
    memoryLimitMiB,
    sparkMaster,
    settings: stack?.settings,
  });
  try {
    const plan = workers.usePlan(deployedAs(await workers.compile(), folders.stage, stack?.params));
    hideDeclaredSecrets(plan);
    const { ledger, executions, lake, scratch } = deployment;
    await work({
      plan,
      ledger,
      executions,
      lake,
      scratch,
      log,
      acquireWorker: () => workers.acquire(),
    });
  } finally {
    await workers.close();
  }
}
