// The entry of the worker's asset. The work itself happens in child.mjs, beside it.

import { maintainHandler } from '../handlers/maintain.ts';
import { processHandler } from '../handlers/process.ts';
import { awsServices } from './aws-services.ts';
import { deployedPool } from './worker-pool.ts';

const pool = deployedPool();
const services = awsServices();

export const Maintain = maintainHandler(services, pool);
export const Process = processHandler({
  ...services,
  acquireWorker: () => pool.acquireStepWorker(),
});
