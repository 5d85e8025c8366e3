import type { EngineSettings } from '../../pipeline/aws-settings.ts';
import { Engine, shutdownSignal } from '../run/engines/engine.ts';
import { awsServices } from './aws-services.ts';
import { deployedEngine } from './environment.ts';
import { deployedPool } from './worker-pool.ts';

const pool = deployedPool();
const services = { ...awsServices(), acquireWorker: () => pool.acquireStepWorker() };

await new Engine(services, deployedEngine() as EngineSettings)
  .run(shutdownSignal())
  .finally(() => pool.close());
