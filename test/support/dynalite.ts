import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { CreateTableCommand, DynamoDBClient } from '@aws-sdk/client-dynamodb';
import dynalite from 'dynalite';
import { afterAll, beforeAll } from 'vitest';
import { DynamoDbLedger } from '../../lambdas/ledger/dynamodb-ledger.ts';

export const DUMMY_AWS = {
  region: 'us-east-1',
  credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
};

/** For a mocked client, which sends nothing. */
export const UNREACHABLE_AWS = { ...DUMMY_AWS, endpoint: 'http://127.0.0.1:0' };

/** A DynamoDB on loopback for the tests of one file. */
export function useDynalite() {
  const server = dynalite({ createTableMs: 0 });
  const dynamo = {
    endpoint: '',
    client: undefined,
    async createTable(TableName = randomUUID()) {
      await dynamo.client.send(
        new CreateTableCommand({
          TableName,
          BillingMode: 'PAY_PER_REQUEST',
          AttributeDefinitions: ['pk', 'sk'].map((AttributeName) => ({
            AttributeName,
            AttributeType: 'S',
          })),
          KeySchema: [
            { AttributeName: 'pk', KeyType: 'HASH' },
            { AttributeName: 'sk', KeyType: 'RANGE' },
          ],
        }),
      );
      return TableName;
    },
    newLedger: async () => new DynamoDbLedger(dynamo.client, await dynamo.createTable()),
  };
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    dynamo.endpoint = `http://127.0.0.1:${server.address().port}`;
    dynamo.client = new DynamoDBClient({ ...DUMMY_AWS, endpoint: dynamo.endpoint });
  });
  afterAll(() => {
    dynamo.client.destroy();
    server.close();
  });
  return dynamo;
}
