// The entry of the worker's asset. The work itself happens in child.mjs, beside it.

import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { maintainHandler } from '../handlers/maintain.ts';
import { processHandler } from '../handlers/process.ts';
import { WorkerPool } from '../worker/pool.ts';
import { awsServices } from './aws-services.ts';

const pool = new WorkerPool({
  entry: fileURLToPath(new URL('child.mjs', import.meta.url)),
  folder: join(tmpdir(), 'steplake'),
  privateDisk: true,
});

const services = awsServices();

export const Maintain = maintainHandler(services, pool);
export const Process = processHandler({
  ...services,
  acquireWorker: () => pool.acquireStepWorker(),
});
