import { DynamoDBClient, QueryCommand } from '@aws-sdk/client-dynamodb';
import { mockClient } from 'aws-sdk-client-mock';
import { expect, test } from 'vitest';
import { DynamoDbLedger } from '../../../lambdas/ledger/dynamodb-ledger.ts';
import { toStoredJson } from '../../../lambdas/store/stored-json.ts';
import { UNREACHABLE_AWS, useDynalite } from '../../support/dynalite.ts';
import { fail, Project, pull } from '../../support/project.ts';

const dynamo = useDynalite();

/** A ledger whose every call goes through a function, on its way to dynalite. */
async function ledgerBehind(around) {
  const client = new DynamoDBClient(UNREACHABLE_AWS);
  const mock = mockClient(client);
  mock.onAnyCommand().callsFake(() => {
    const [command] = mock.calls().at(-1).args;
    return around(() => dynamo.client.send(command), command);
  });
  return new DynamoDbLedger(client, await dynamo.createTable());
}

test('when every write is sent twice, as after a lost reply, each is counted once', async () => {
  const ledger = await ledgerBehind((send) => send().then(send));
  const project = new Project(
    {
      maxConsecutiveFailures: 2,
      maxConcurrency: 1,
      bronze: { bad: pull(() => fail()), good: pull(() => [1]) },
    },
    { ledger },
  );
  expect(await project.run()).toMatchObject({
    pass: 1,
    breakerOpen: false,
    states: { 'bronze:bad': 'failed', 'bronze:good': 'succeeded' },
  });
  expect(project.log).toContain('bronze:good: succeeded on attempt 1/1');
});

test('a listing goes on past a short or empty page, and stops at its limit', async () => {
  const client = new DynamoDBClient(UNREACHABLE_AWS);
  const item = (id: string) => ({
    sk: { S: id },
    revision: { N: '1' },
    json: { S: toStoredJson({}) },
  });
  const mock = mockClient(client);
  const pages = [
    { Items: [item('a')], LastEvaluatedKey: item('a') },
    { Items: [], LastEvaluatedKey: item('b') },
    { Items: [item('c'), item('d')], LastEvaluatedKey: item('d') },
  ];
  const asked = [];
  mock.on(QueryCommand).callsFake(({ ExclusiveStartKey, Limit }) => {
    asked.push([ExclusiveStartKey?.sk.S, Limit]);
    return pages.shift();
  });
  const records = await new DynamoDbLedger(client, 'table').list('p', '', { limit: 2 });
  expect(records.map(({ id }) => id)).toEqual(['a', 'c']);
  expect(asked).toEqual([
    [undefined, 2],
    ['a', 2],
    ['b', 2],
  ]);
});

test('a throttled write is an error, and never mistaken for a lost race', async () => {
  const throttled = Object.assign(new Error('Rate exceeded'), { name: 'ThrottlingException' });
  const ledger = await ledgerBehind(() => Promise.reject(throttled));
  await expect(ledger.compareAndSet({ partition: 'p', id: 'a' }, 0, {})).rejects.toBe(throttled);
});
