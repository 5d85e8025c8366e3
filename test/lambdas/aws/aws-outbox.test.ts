import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import {
  CreateTableCommand,
  GetTablesCommand,
  GlueClient,
  UpdateTableCommand,
} from '@aws-sdk/client-glue';
import { expect, test } from 'vitest';
import { AwsOutbox } from '../../../lambdas/aws/aws-outbox.ts';
import { mockService } from '../../support/faults.ts';

const outbox = () =>
  new AwsOutbox({ lakeBucket: 'lake', lakePrefix: 'shop/', glueDatabase: 'shop' });

test('Glue gets the tables that none of its pages has, and the new place of one that moved', async () => {
  const glue = mockService(GlueClient);
  const at = (Name: string, Location: string) => ({ Name, StorageDescriptor: { Location } });
  glue
    .on(GetTablesCommand)
    .resolvesOnce({ TableList: [at('gold_moved', 's3://old/gold/moved')], NextToken: 'more' })
    .resolvesOnce({ TableList: [at('gold_known', 's3://lake/shop/gold/known')] });
  await outbox().register(['gold:known', 'gold:moved', 'gold:new']);
  const sent = (Command) => glue.commandCalls(Command).map(({ args }) => args[0].input.TableInput);
  expect(sent(CreateTableCommand)).toMatchObject([at('gold_new', 's3://lake/shop/gold/new')]);
  expect(sent(UpdateTableCommand)).toMatchObject([at('gold_moved', 's3://lake/shop/gold/moved')]);
});

test('an event that EventBridge refuses inside a 200 is an error, so that it is sent again', async () => {
  mockService(EventBridgeClient).resolves({
    FailedEntryCount: 1,
    Entries: [{ ErrorCode: 'InternalFailure' }],
  });
  await expect(outbox().runFinished({})).rejects.toThrow('InternalFailure');
});
