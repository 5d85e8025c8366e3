import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { Cloud } from './cloud/cloud.ts';

const cloud = new Cloud(() => ({ entry: new URL('cloud/fifty.ts', import.meta.url).pathname }));

test('a run of 50 entities makes the calls that docs/cost.md prices', async () => {
  await cloud.land('1.csv', 'id,v\n1,1\n2,1\n');
  await cloud.run({});
  await cloud.land('2.csv', 'id,v\n2,2\n3,2\n');
  cloud.gateway.calls.length = 0;
  const run = await cloud.run({});
  expect(run.totals.succeeded).toBe(50);

  const entered = await cloud.statesEntered(run.execution);
  const calls = (...actions: string[]) =>
    actions
      .flatMap((action) => cloud.callsOf(action))
      .filter(({ caller }) => caller.startsWith('Shop')).length;
  const counted = {
    'State transitions': entered.length,
    'Worker calls': entered.filter((name) => name.startsWith('Process')).length,
    'S3 puts and lists': calls('s3:PutObject', 's3:ListBucket'),
    'S3 gets': calls('s3:GetObject'),
    'DynamoDB writes': calls('dynamodb:PutItem'),
    'DynamoDB reads': calls('dynamodb:GetItem', 'dynamodb:Query'),
  };
  const page = readFileSync(packageFile('docs/cost.md'), 'utf8');
  for (const [name, count] of Object.entries(counted)) {
    const stated = Number(new RegExp(`\\| ${name} +\\| +([\\d,]+)`).exec(page)[1].replace(',', ''));
    // A lost race on the breaker repeats a read and a write.
    expect(Math.abs(count - stated), `${name}: ${count}`).toBeLessThanOrEqual(
      name.startsWith('DynamoDB') ? stated / 10 : 0,
    );
  }
});
