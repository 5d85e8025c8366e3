// The tests of this file share one stack, and build on each other in order.
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { GetTablesCommand, GlueClient } from '@aws-sdk/client-glue';
import { expect, onTestFinished, test } from 'vitest';
import { until } from '../support/faults.ts';
import { Cloud } from './cloud/cloud.ts';

const cloud = new Cloud((_stack, { folder }) => ({
  entry: new URL('cloud/pipeline.ts', import.meta.url).pathname,
  environment: { CONTROL: folder },
  schedule: { name: 'hourly', expression: 'rate(1 hour)', input: { select: ['held'] } },
  runOnLanding: true,
}));

function set(flag: string) {
  const clear = () => rmSync(join(cloud.folder, flag), { force: true });
  writeFileSync(join(cloud.folder, flag), '');
  onTestFinished(clear);
  return clear;
}

function callsTo(source: string) {
  const path = join(cloud.folder, `${source}.calls`);
  return existsSync(path) ? readFileSync(path, 'utf8').trim().split('\n').map(Number) : [];
}

const alertsFor = (runId: string) =>
  cloud
    .callsOf('sns:Publish')
    .map(({ body }) => JSON.parse(new URLSearchParams(body).get('Message')))
    .filter((alert) => alert.runId === runId);
const startedByHandlers = () =>
  cloud
    .callsOf('states:StartExecution')
    .filter(({ caller }) => caller.startsWith('Shop'))
    .map(({ body }) => JSON.parse(body).name);

test('retry: the machine waits, and the log has each attempt with the original error', async () => {
  set('flaky');
  const run = await cloud.run({ select: ['flaky'] });
  expect(run).toMatchObject({
    execution: { status: 'SUCCEEDED' },
    entities: [{ status: 'succeeded', attempts: 3 }],
  });
  const [first, second, third] = callsTo('flaky');
  expect([second - first >= 1000, third - second >= 2000]).toEqual([true, true]);
  expect(
    cloud.lambda.logs.filter(({ level, runId }) => level === 'WARN' && runId === run.runId),
  ).toMatchObject(
    [1, 2].map((attempt) => ({
      entity: 'bronze:flaky',
      attempt,
      waitSeconds: attempt,
      error: { name: 'TypeError', stack: expect.stringContaining('failIf') },
    })),
  );
  const entered = await cloud.statesEntered(run.execution);
  expect(entered).toContain('Process 3x1s');
  expect(entered).not.toContain('Back off');
});

test('timeout: a loop that never yields is stopped, and a Lambda that dies is settled', async () => {
  set('spin');
  set('crash');
  const running = cloud.run({ select: ['spins', 'crashes'] });
  await until(() => callsTo('crashes').length > 0);
  cloud.lambda.recycle();
  const run = await running;
  expect(run.entities).toMatchObject(Array(2).fill({ status: 'succeeded', attempts: 2 }));
  const errors = cloud.lambda.logs.filter(({ runId, error }) => error && runId === run.runId);
  expect(errors.map(({ error }) => error.name)).toEqual([
    'EntityTimeoutError',
    'Runtime.ExitError',
  ]);
  expect(
    await cloud.query('select id from bronze.spins union all select id from bronze.crashes'),
  ).toEqual([[2], [2]]);
});

test('breaker: it stops the pass, and alerts once for the run and once for itself', async () => {
  const run = await cloud.run({ select: ['down1', 'down2', 'down3'], maxConsecutiveFailures: 2 });
  expect(Object.values(run.states)).toEqual(['failed', 'failed', 'skipped (breaker)']);
  expect(['down1', 'down2', 'down3'].map((name) => callsTo(name).length)).toEqual([2, 2, 0]);
  expect(
    alertsFor(run.runId)
      .map(({ id }) => id)
      .sort(),
  ).toEqual([`${run.runId}/1/breaker`, `${run.runId}/1/failed`]);
  expect(cloud.lambda.logs).toContainEqual(
    expect.objectContaining({
      _aws: expect.anything(),
      service: cloud.settings.deployment,
      BreakerOpened: 1,
      RunsFailed: 1,
    }),
  );
});

test('best effort and resume: dead letters say how to recover, and go once that is done', async () => {
  await cloud.land('orders/a+b é.csv', 'id,v\n1,old\n2,old\n');
  await cloud.land('orders/b.csv', 'id,v\n3,new\n');
  const run = await cloud.run({ select: ['orders', 'down1+'] });
  expect(run.execution).toMatchObject({ status: 'FAILED', error: 'PipelineIncomplete' });
  expect(run.states).toEqual({
    'bronze:orders': 'succeeded',
    'bronze:down1': 'failed',
    'silver:orders': 'succeeded',
    'silver:after_down': 'skipped (upstream)',
  });
  const letters = (await cloud.cli('dlq', '--json')).json();
  expect(letters).toHaveLength(3);
  expect(letters.at(-1)).toMatchObject({
    id: `${run.runId}/1/bronze:down1`,
    entity: 'bronze:down1',
    error: { name: 'TypeError', message: 'the source is down' },
    recover: `steplake run --stack ${cloud.stack}/Shop --resume ${run.runId}`,
  });

  set('mended');
  const resumed = await cloud.run({ resume: run.runId });
  expect(resumed).toMatchObject({
    runId: run.runId,
    status: 'succeeded',
    states: { 'bronze:orders': 'skipped (checkpoint)', 'silver:after_down': 'succeeded' },
  });
  expect((await cloud.cli('dlq', '--json')).json()).toMatchObject([{ entity: 'bronze:down2' }]);
  expect(await cloud.cli('dlq', 'resume')).toMatchObject({ code: 0, stdout: 'No dead letters.\n' });
  expect(await cloud.query('select id, v from silver.orders')).toEqual([
    [1, 'old'],
    [2, 'old'],
    [3, 'new'],
  ]);
});

test('an empty input is a normal run, whose end is an event and whose tables are in Glue', async () => {
  set('mended');
  const run = await cloud.run({});
  expect(run.totals).toMatchObject({ entities: 10, succeeded: 10 });
  const [event] = JSON.parse(cloud.callsOf('events:PutEvents').at(-1).body).Entries;
  expect({ ...event, Detail: JSON.parse(event.Detail) }).toMatchObject({
    Source: 'steplake',
    DetailType: 'Run Finished',
    Detail: { id: `${run.runId}/1/finished`, status: 'succeeded' },
  });
  const { TableList } = await cloud
    .client(GlueClient)
    .send(new GetTablesCommand({ DatabaseName: cloud.settings.glueDatabase }));
  expect(TableList).toHaveLength(10);
  expect(TableList.find(({ Name }) => Name === 'silver_orders')).toMatchObject({
    Parameters: { 'spark.sql.sources.provider': 'delta' },
    StorageDescriptor: { Location: `s3://${cloud.settings.lakeBucket}/scenarios/silver/orders` },
  });
});

test('a wrong input fails with its cause, and someone is told', async () => {
  const execution = await cloud.ended(await cloud.begin({ selct: ['orders'] }));
  expect(execution).toMatchObject({
    status: 'FAILED',
    error: 'PipelineConfigurationError',
    cause: expect.stringContaining('Did you mean select?'),
  });
  await cloud.invoke('Aftermath', { detail: execution });
  expect(alertsFor(execution.name)).toMatchObject([
    { kind: 'run-failed', text: expect.stringContaining('Did you mean select?') },
  ]);
});

test('a tick delivered twice is one run, and ticks and files during a run cause one more each', async () => {
  set('mended');
  const [, schedule] = cloud.template
    .all('AWS::Scheduler::Schedule')
    .find(([id]) => id.includes('hourly'));
  const tick = (hour: number) =>
    cloud.begin(
      JSON.parse(
        schedule.Target.Input.replace(
          '<aws.scheduler.scheduled-time>',
          `2026-01-01T0${hour}:00:00Z`,
        ),
      ),
    );
  const whyOf = async (name: string) => JSON.parse((await cloud.ended(name)).output).why;
  const [release, before] = [set('hold'), callsTo('held').length];
  const first = await tick(1);
  await until(() => callsTo('held').length > before);

  expect(await whyOf(await tick(1))).toContain('again');
  for (const hour of [2, 3])
    expect(await whyOf(await tick(hour))).toBe(
      `schedule:hourly overlaps run ${first}. One more run will follow that one.`,
    );
  await cloud.land('orders/c.csv', 'id,v\n4,late\n');
  const landed = {
    Records: [{ messageId: 'c', attributes: { SentTimestamp: String(Date.now()) } }],
  };
  await cloud.invoke('Landing', landed);
  expect(await whyOf(startedByHandlers()[0])).toContain('landing overlaps');

  release();
  for (const index of [1, 2])
    expect((await cloud.ended(await until(() => startedByHandlers()[index]))).status).toBe(
      'SUCCEEDED',
    );
  expect(await cloud.query('select v from silver.orders where id = 4')).toEqual([['late']]);
  // The same burst's stragglers find that a run has seen their files.
  await cloud.invoke('Landing', { Records: [{ ...landed.Records[0], messageId: 'd' }] });
  expect(startedByHandlers()).toHaveLength(3);
  expect(callsTo('held').length - before).toBe(3);
});

test('the commands work on the stack, and so does scheduled maintenance', async () => {
  await cloud.land('orders/d.csv', 'id,v\n,bad\n');
  const failed = await cloud.cli('run', '--select', 'bronze:orders');
  expect(failed.code).toBe(1);
  expect(failed.stderr).toMatch(
    /https:\/\/console.aws.amazon.com\/states\/home\?region=us-east-1#.*:execution:/,
  );
  expect(failed.stderr).toContain('bronze:orders: attempt 1 failed: QualityThresholdError');
  expect(failed.stdout).toContain(`Resume it with: steplake run --stack ${cloud.stack} --resume`);

  expect((await cloud.cli('skip', 'orders', 'd.csv')).code).toBe(0);
  expect((await cloud.cli('run', '--resume', 'last')).code).toBe(0);
  expect(
    (await cloud.cli('run', '--mode', 'validate', '--select', 'orders', '--json')).json().totals
      .rowsRead,
  ).toBe(8);
  expect(await cloud.cli('run', '--select', 'nope')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('has no entity nope'),
  });
  for (const command of ['runs', 'graph', 'quarantine'])
    expect((await cloud.cli(command)).code).toBe(0);

  expect(await cloud.invoke('Maintain', { retentionHours: 0 })).toEqual({ result: null });
  expect((await cloud.cli('maintain', '--select', 'bronze:orders', '--json')).json()).toMatchObject(
    [{ filesCompacted: 0 }],
  );
  expect(await cloud.query('select count(*) from bronze.orders')).toEqual([[4]]);
});

test('every call that a handler or a command made is allowed by its role', () => {
  expect(cloud.deniedCalls()).toEqual([]);
  const made = new Set(
    cloud.gateway.calls
      .filter(({ caller }) => caller.startsWith('Shop'))
      .map(({ action }) => action),
  );
  expect([...made].sort()).toEqual([
    'dynamodb:GetItem',
    'dynamodb:PutItem',
    'dynamodb:Query',
    'events:PutEvents',
    'glue:CreateTable',
    'glue:GetTables',
    's3:DeleteObject',
    's3:GetObject',
    's3:ListBucket',
    's3:PutObject',
    'sns:Publish',
    'sqs:SendMessage',
    'states:DescribeExecution',
    'states:StartExecution',
  ]);
  // The check can fail: the worker may not write to the landing bucket.
  const { caller } = cloud.callsOf('s3:PutObject').find((call) => call.caller.includes('Process'));
  expect(
    cloud.template.allows(caller, 's3:PutObject', `arn:aws:s3:::${cloud.settings.landingBucket}/x`),
  ).toBe(false);
});
