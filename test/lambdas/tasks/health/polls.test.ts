import { PublishCommand, SNSClient } from '@aws-sdk/client-sns';
import { expect, test } from 'vitest';
import { snsNotices } from '../../../../lambdas/aws/sns-notices.ts';
import { startPoll } from '../../../../lambdas/run/polls.ts';
import { startRun } from '../../../../lambdas/run/start-run.ts';
import { LIGHT_WIRING } from '../../../../lambdas/worker/light-wiring.ts';
import { runAndPoll } from '../../../../ops/poll.ts';
import { mockService } from '../../../support/faults.ts';
import { gauge, READING_COLUMNS, Station } from '../../../support/feeds.ts';
import { Project } from '../../../support/project.ts';

const now = (source_id: string) => [
  { source_id, timestamp_utc: new Date().toISOString(), value: 1 },
];

test('a run that finds no connectivity plans one poll, which stands down if another run has looked since', async () => {
  const station = new Station({ sources: { a: gauge() } });
  const run = { ...(await station.load()), startedAt: (await station.health()).asOf };
  const { ledger, executions } = station.deployment;
  const started = new Map();
  const services = {
    ...LIGHT_WIRING,
    plan: await station.deployment.plan(),
    ledger,
    log: () => {},
    executions: {
      describe: (id) => executions.describe(id),
      start: async (name, input) => started.set(name, input),
    },
  };

  await startPoll(services, { ...run, asOf: '2026-01-01T00:00:00.000Z' });
  expect(started.size).toBe(0);
  await startPoll(services, run);
  await startPoll(services, run);
  const [[name, input], ...others] = started;
  expect([input, others]).toMatchObject([
    { select: ['+health:feeds'], trigger: { notBefore: (await station.health()).nextPollAt } },
    [],
  ]);

  await station.deliver(now('a')).load();
  expect(await startRun(services, { Id: name, Name: name }, input)).toMatchObject({
    started: false,
    why: expect.stringContaining('since this poll was planned'),
  });
});

test('run --poll looks again until readings come', async () => {
  const station = new Station({
    sources: { a: gauge() },
    thresholds: { connectivity: { pollSeconds: [1] } },
  });
  const log = ({ message }) => message.includes('polling again') && station.deliver(now('a'));
  await runAndPoll(station.deployment, {}, { log });
  expect(await station.column(`select current from ops.provenance where kind = 'mode'`)).toEqual([
    'offline',
    'online',
  ]);
});

test('run --poll ends as its first run did when that failed, though the polls succeed', async () => {
  const p = new Project(`
    bronze: {
      readings: { files: '*.csv', columns: ${JSON.stringify(READING_COLUMNS)}, rules: 'unchecked' },
      other: { columns: { id: 'bigint' }, rules: 'unchecked', *extract() { throw new Error('down'); } },
    },
    feeds: { from: 'bronze.readings', sources: { a: ${JSON.stringify(gauge())} }, thresholds: { connectivity: { pollSeconds: [1] } } }`);
  p.land({ '0.csv': 'source_id,timestamp_utc,value\n' });
  const { child, ended } = p.start('run', '--poll');
  child.stderr.on('data', (line) => {
    if (String(line).includes('polling again'))
      p.land({ '1.csv': `source_id,timestamp_utc,value\na,${new Date().toISOString()},1\n` });
  });
  const { code, stdout, stderr } = await ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/failed, and the polling goes on\. Resume it with: steplake run --resume/);
  expect([...stdout.matchAll(/^Run \S+ (\w+)/gm)].map(([, status]) => status)).toEqual([
    'succeeded',
    'failed',
  ]);
});

test("a notice goes to its owner's topic, and to the pipeline's when it has none or escalates", async () => {
  const sns = mockService(SNSClient).resolves({});
  const send = snsNotices({ topicArn: 'main', ownerTopics: { hydrology: 'theirs' } }, 'pond');
  const notice = { kind: 'source-stale', severity: 'medium', owner: 'hydrology' };
  await send({ ...notice, id: '1' });
  await send({ ...notice, id: '2', owner: 'constructor' });
  await send({ ...notice, id: '3', escalate: true });
  const sent = sns
    .commandCalls(PublishCommand)
    .map(({ args: [{ input }] }) => `${input.MessageAttributes.id.StringValue} ${input.TopicArn}`);
  expect(sent).toEqual(['1 theirs', '2 main', '3 theirs', '3 main']);
});

test('a notice names its stack, and so do the commands in it', async () => {
  const sns = mockService(SNSClient).resolves({});
  const send = snsNotices({ topicArn: 'main', stack: 'Prod/Pond' }, 'pond');
  await send({ id: '1', kind: 'source-stale', text: 'Once mended: steplake sources validate a' });
  expect(JSON.parse(sns.commandCalls(PublishCommand)[0].args[0].input.Message)).toMatchObject({
    stack: 'Prod/Pond',
    text: 'Once mended: steplake sources validate --stack Prod/Pond a',
  });
});
