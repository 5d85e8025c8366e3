// The entry of a Fargate engine. The work itself happens in child.mjs beside it, as on Lambda.
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { EngineSettings } from '../../pipeline/aws-settings.ts';
import { Engine, shutdownSignal } from '../run/engines/engine.ts';
import { WorkerPool } from '../worker/pool.ts';
import { awsServices } from './aws-services.ts';
import { deployedEngine } from './environment.ts';

const pool = new WorkerPool({
  entry: fileURLToPath(new URL('child.mjs', import.meta.url)),
  folder: join(tmpdir(), 'steplake'),
  privateDisk: true,
});
const services = { ...awsServices(), acquireWorker: () => pool.acquireStepWorker() };

await new Engine(services, deployedEngine() as EngineSettings)
  .run(shutdownSignal())
  .finally(() => pool.close());
