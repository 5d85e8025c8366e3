import { Logger } from '@aws-lambda-powertools/logger';
import { SFNClient } from '@aws-sdk/client-sfn';
import { LAMBDA_TIMEOUT_SECONDS } from '../../pipeline/payloads.ts';
import type { Services } from '../run/services.ts';
import { LIGHT_WIRING } from '../worker/light-wiring.ts';
import { CLIENT_CONFIG, ledgerOnDynamoDb, storesOnS3 } from './clients.ts';
import { EmrServerless } from './emr-serverless.ts';
import { deployedPlan, deployedSettings, deployedSparkDriver } from './environment.ts';
import { SfnExecutions } from './sfn-executions.ts';

export function awsServices(): Services {
  const [plan, settings] = [deployedPlan(), deployedSettings()];
  const logger = new Logger({ serviceName: plan.name });
  return {
    ...LIGHT_WIRING,
    plan,
    ...storesOnS3(settings),
    ledger: ledgerOnDynamoDb(settings),
    executions: new SfnExecutions(new SFNClient(CLIENT_CONFIG), settings.stateMachineArn),
    log: ({ level, message, ...fields }) => logger[level](message, fields),
    spark: settings.emr && new EmrServerless(deployedSparkDriver(), settings.emr),
    maxCallSeconds: LAMBDA_TIMEOUT_SECONDS,
  };
}
