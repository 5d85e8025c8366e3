import { totalmem } from 'node:os';
import { Engine, shutdownSignal } from '../lambdas/run/engines/engine.ts';
import type { EngineServices } from '../lambdas/run/engines/engine-turn.ts';
import { LIGHT_WIRING } from '../lambdas/worker/light-wiring.ts';
import { memoryLimitOf } from '../lambdas/worker/memory.ts';
import type { Deployment } from '../ops/deployment.ts';
import type { EngineLimits } from '../pipeline/aws-settings.ts';
import type { Log } from '../pipeline/log.ts';
import { deployedAs } from '../pipeline/params.ts';
import { hideDeclaredSecrets } from './environment-secrets.ts';
import { foldersOf, requireEntry } from './folders.ts';
import { LocalWorkers } from './local-workers.ts';

export interface EngineSetup {
  /** The pipeline file. */
  readonly entry: string;
  readonly labels: readonly string[];
  readonly limits: EngineLimits;
  readonly sparkMaster?: string;
}

/**
 * Runs an engine on this machine until SIGTERM or Ctrl-C. It runs the code of the local pipeline
 * file, whether the deployment's tables are in a folder or on AWS.
 */
export async function runEngine(
  deployment: Deployment,
  { entry, labels, limits, sparkMaster }: EngineSetup,
  print: Log,
  onReady: (engineId: string) => void,
): Promise<void> {
  const stop = shutdownSignal();
  const { stage, params, settings, spark, keepLog } = await deployment.engineAccess();
  const folders = foldersOf(entry, { stage });
  requireEntry(folders);
  const log: Log = (line) => {
    keepLog?.(line);
    print(line);
  };
  const memoryLimitMiB = memoryLimitOf(totalmem() / limits.entities / 2 ** 20);
  const workers = new LocalWorkers(folders, log, { memoryLimitMiB, sparkMaster, settings });
  try {
    const plan = workers.usePlan(deployedAs(await workers.compile(), stage, params));
    hideDeclaredSecrets(plan);
    const { ledger, executions, lake, scratch } = deployment;
    const services: EngineServices = {
      ...LIGHT_WIRING,
      plan,
      ledger,
      executions,
      lake,
      scratch,
      spark,
      log,
      acquireWorker: () => workers.acquire(),
    };
    const engine = new Engine(services, { labels, limits });
    await engine.run(stop, () => onReady(engine.id));
  } finally {
    await workers.close();
  }
}
