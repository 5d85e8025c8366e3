import {
  CloudWatchLogsClient,
  CreateLogGroupCommand,
  CreateLogStreamCommand,
  PutLogEventsCommand,
} from '@aws-sdk/client-cloudwatch-logs';
import { DynamoDBClient, ScanCommand } from '@aws-sdk/client-dynamodb';
import { GetTablesCommand, GlueClient } from '@aws-sdk/client-glue';
import { S3Client } from '@aws-sdk/client-s3';
import { CreateSecretCommand, SecretsManagerClient } from '@aws-sdk/client-secrets-manager';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import { expect, test } from 'vitest';
import { S3Store } from '../../lambdas/store/s3-store.ts';
import {
  playBadWeek,
  SPELLINGS,
  TOKEN,
  tablesOf,
  writeTeamProject,
} from '../support/team-project.ts';
import { Cloud } from './cloud/cloud.ts';

let secretArn: string;

const cloud = new Cloud(async (stack, { folder }) => {
  if (!secretArn) {
    writeTeamProject(folder);
    const create = new CreateSecretCommand({ Name: 'token', SecretString: TOKEN });
    secretArn = (await cloud.client(SecretsManagerClient).send(create)).ARN;
  }
  return {
    entry: `${folder}/pipeline.ts`,
    stage: 'prod',
    params: { centsPerEuro: 1000 },
    secrets: { TOKEN: Secret.fromSecretCompleteArn(stack, 'Token', secretArn) },
  };
});

/** Lambda would have sent what the functions print to CloudWatch. */
async function shipLogs() {
  const logs = cloud.client(CloudWatchLogsClient);
  const stream = { logGroupName: cloud.settings.logGroup, logStreamName: 'all' };
  await logs.send(new CreateLogGroupCommand(stream));
  await logs.send(new CreateLogStreamCommand(stream));
  const logEvents = cloud.lambda.logs
    .filter(({ level }) => level)
    .map((line) => ({ timestamp: Date.now(), message: JSON.stringify(line) }));
  await logs.send(new PutLogEventsCommand({ ...stream, logEvents }));
}

test("the team's bad week plays out the same from the synthesized assets", async () => {
  const site = {
    folder: cloud.folder,
    deploy: () => cloud.deploy(),
    land: (name, text) => cloud.land(name, text),
    values: (query) => cloud.query(query),
    cli: async (...args) => {
      if (args[0] === 'logs') await shipLogs();
      return cloud.cli(...args);
    },
  };
  const printed = await playBadWeek(site);
  expect((await tablesOf(site)).slice(2)).toEqual([
    [
      [1, 2000],
      [3, 30_000],
      [4, 40_000],
      [6, 60_000],
    ],
    [
      [2, 0, ['paid']],
      [5, -1000, ['paid']],
    ],
    [[42_000, 'prod']],
  ]);
  expect(cloud.deniedCalls()).toEqual([]);

  const { lakeBucket, ledgerTable, glueDatabase } = cloud.settings;
  const { TableList } = await cloud
    .client(GlueClient)
    .send(new GetTablesCommand({ DatabaseName: glueDatabase }));
  expect(TableList.map(({ Name }) => Name).sort()).toEqual([
    'bronze_orders',
    'bronze_refunds',
    'gold_revenue',
    'silver_sales',
  ]);

  const lake = new S3Store(cloud.client(S3Client), lakeBucket);
  const keys = (await lake.list('')).map(({ key }) => key);
  expect(keys.filter((key) => !key.startsWith('team/prod/'))).toEqual([]);
  const ledger = await cloud
    .client(DynamoDBClient)
    .send(new ScanCommand({ TableName: ledgerTable }));
  const sent = cloud.gateway.calls.filter(({ caller }) => caller !== 'test');
  const kept = [
    printed,
    JSON.stringify([ledger.Items, sent, cloud.lambda.logs, cloud.lambda.payloads]),
    ...(await Promise.all(keys.map((key) => lake.get(key)))),
  ].join('\n');
  expect(JSON.stringify(ledger.Items)).toContain('refused [redacted]');
  expect(SPELLINGS.filter((spelling) => kept.includes(spelling))).toEqual([]);
});
