// The entry of the asset that has neither DuckDB nor the user's code.
import { gateHandler } from '../handlers/gate.ts';
import { planWaveHandler } from '../handlers/plan-wave.ts';
import { reportHandler } from '../handlers/report.ts';
import { settleHandler } from '../handlers/settle.ts';
import { startRunHandler } from '../handlers/start-run.ts';
import { awsServices } from './aws-services.ts';

const services = awsServices();

export const StartRun = startRunHandler(services);
export const PlanWave = planWaveHandler(services);
export const Settle = settleHandler(services);
export const Report = reportHandler(services);
export const Gate = gateHandler(services);
