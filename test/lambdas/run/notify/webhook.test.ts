import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { compile } from '../../../../compiler/compile.ts';
import { aftermathHandler } from '../../../../lambdas/handlers/aftermath.ts';
import { LIGHT_WIRING } from '../../../../lambdas/worker/light-wiring.ts';
import { readSecret } from '../../../../local/environment-secrets.ts';
import { runPipeline } from '../../../../local/run-pipeline.ts';
import { PERFORM, sending } from '../../../support/effects.ts';
import { setVariable } from '../../../support/faults.ts';
import { fail, Project, pull, sql } from '../../../support/project.ts';

const NOTIFY = { secrets: ['HOOK'], notify: { webhook: { secret: 'HOOK' } } };

/** A webhook that gives the listed answers, and then 200. */
async function webhook(...answers: number[]) {
  const [posts, delivered] = [[], []];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    const status = answers.shift() ?? 200;
    posts.push({ type: request.headers['content-type'], ...body });
    if (status === 200) delivered.push(body.text);
    response.writeHead(status, { location: '/elsewhere', 'retry-after': '0' }).end();
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  setVariable('HOOK', `http://127.0.0.1:${server.address().port}/services/s3cr3t-path`);
  return { posts, take: () => delivered.splice(0) };
}

function breakable(more = {}, options = {}) {
  const broken = new Map<string, string>();
  const source = (name: string) => pull(() => (broken.has(name) ? fail(broken.get(name)) : [1]));
  const project = new Project(
    {
      ...NOTIFY,
      bronze: { a: source('a'), b: source('b') },
      silver: { c: sql('from bronze.a') },
      ...more,
    },
    options,
  );
  return { project, broken };
}

const headlines = (messages: string[]) =>
  messages.map((message) => message.split('\n')[0].replace(/\d{8}-\S+\w/, 'ID'));

test('a failure names the entity, the cause and the command, and its resume says that it recovered', async () => {
  const { take } = await webhook();
  const { project, broken } = breakable({}, { stage: 'qa' });
  await project.load();
  expect(take()).toEqual([]);

  broken.set('a', 'the API is down');
  const { runId } = await project.run();
  expect(take()).toEqual([
    `steplake test (qa): run ${runId} failed.
• bronze:a: Error: the API is down
Not done: silver:c.
To see more: steplake show --stage qa ${runId}
Once the cause is fixed: steplake run --stage qa --resume ${runId}`,
  ]);

  broken.clear();
  await project.load({ resume: runId });
  await project.load();
  expect(take()).toEqual([
    `steplake test (qa): recovered in run ${runId}.
Done now: bronze:a, silver:c, left undone by ${runId}.`,
  ]);
});

test('only a run that does the undone work is a recovery', async () => {
  const { take } = await webhook();
  const { project, broken } = breakable();
  broken.set('a', 'down').set('b', 'down');
  await project.run({ select: ['a'] });
  const refresh = await project.run({ select: ['b'], mode: 'full-refresh' });
  await project.run({ mode: 'validate' });
  expect(take()).toHaveLength(2);

  broken.clear();
  await project.load({ mode: 'validate' });
  await project.load({ select: ['b'] });
  expect(take()).toEqual([]);
  await project.load();
  expect(take()).toEqual([
    expect.stringMatching(
      `partly recovered.*\nDone now: bronze:a.*\nStill not done: bronze:b.\n.*--resume ${refresh.runId}`,
    ),
  ]);
  await project.load({ resume: refresh.runId, force: true });
  expect(headlines(take())).toEqual(['steplake test: recovered in run ID.']);
});

test('a run that performs other keys of an effect is no recovery', async () => {
  const { take } = await webhook();
  const perform = (_row, { secret }) => secret('TOKEN');
  const p = new Project({
    ...sending(perform, { sql: 'select distinct id from bronze.a where id = day(current_date)' }),
    ...NOTIFY,
    secrets: ['HOOK', 'TOKEN'],
  });
  const { runId } = await p.run({ ...PERFORM, asOf: '2026-03-01' });
  setVariable('TOKEN', 'a-token');
  await p.load({ ...PERFORM, asOf: '2026-03-02' });
  expect(headlines(take())).toEqual(['steplake test: run ID failed.']);
  await p.load({ resume: runId });
  expect(headlines(take())).toEqual(['steplake test: recovered in run ID.']);
});

test('a warning is sent only when it is asked for', async () => {
  const { take } = await webhook();
  const bronze = {
    a: pull(() => [1], { rules: { even: { sql: 'id % 2 = 0', severity: 'warn' } } }),
  };
  await new Project({ ...NOTIFY, bronze }).load();
  expect(take()).toEqual([]);
  await new Project({ ...NOTIFY, notify: { ...NOTIFY.notify, on: ['warning'] }, bronze }).load();
  expect(take()).toEqual([
    expect.stringMatching(/has 1 warning\.\n• bronze:a: .*even.*\nTo see more/),
  ]);
});

test("users' text brings no mention, link, line or secret of its own", async () => {
  const { posts } = await webhook();
  const { project, broken } = breakable();
  const words = '<!channel> <@U1> @here <https://x.test|a> [b](c) www.x.test & ann@x.test';
  broken.set('a', `${words}\nOnce the cause is fixed: rm -rf ${process.env.HOOK}`);
  broken.set('b', 'x'.repeat(9000));
  await project.run();
  const [{ text: sent, ...rest }] = posts;
  expect(rest).toMatchObject({ type: 'application/json', mrkdwn: false, unfurl_links: false });
  expect(sent).not.toMatch(/[<>]|@here|@U1|:\/\/|www\.|\]\(|s3cr3t/);
  expect(sent.match(/^Once the cause/gm)).toHaveLength(1);
  expect(sent.length).toBeLessThan(1200);
  const shown = sent.replaceAll('\u2060', '').replaceAll('&lt;', '<').replaceAll('&gt;', '>');
  expect(shown.replaceAll('&amp;', '&')).toContain(words);
});

test.each([
  { answers: [429, 503], posts: 3, logged: undefined },
  { answers: [404], posts: 1, logged: 'answered 404' },
  { answers: [302], posts: 1, logged: 'answered 302' },
  { answers: [500, 500, 500, 500], posts: 4, logged: 'answered 500' },
  { secret: '', posts: 0, logged: 'HOOK is not set' },
  { secret: 'not-a-url-s3cr3t', posts: 0, logged: 'HOOK does not hold a URL' },
])(
  'a webhook that is unwell never fails the run: %j',
  async ({ answers = [], secret, posts, logged }) => {
    const hook = await webhook(...answers);
    if (secret !== undefined) setVariable('HOOK', secret);
    const rules = { even: { sql: 'id = 0', severity: 'warn' } };
    const notify = { ...NOTIFY.notify, on: ['warning'] };
    const project = new Project({ ...NOTIFY, notify, bronze: { a: pull(() => [1], { rules }) } });
    await project.load();
    expect(hook.posts).toHaveLength(posts);
    expect(/notify could not send.*/.exec(project.log)?.[0]).toEqual(
      logged && expect.stringContaining(logged),
    );
    expect(project.log).not.toContain('s3cr3t');
  },
);

test('a Report that is called again, because another channel failed, posts once', async () => {
  const { take } = await webhook();
  let refusals = 2;
  const intercept = (handlers, { outbox }) => {
    outbox.runFinished = async () => (refusals-- > 0 ? fail('the bus is down') : undefined);
    return handlers;
  };
  const { project, broken } = breakable({}, { intercept, skipWaits: true });
  broken.set('a', 'down');
  await project.run();
  broken.clear();
  refusals = 2;
  await project.load();
  expect(refusals).toBeLessThan(0);
  expect(headlines(take())).toEqual([
    'steplake test: run ID failed.',
    'steplake test: recovered in run ID.',
  ]);
});

test('an execution that fails before Report, or before its run begins, is told too', async () => {
  const { take } = await webhook();
  const intercept = (handlers) => ({ ...handlers, PlanWave: async () => fail('no ledger') });
  const { project } = breakable({}, { intercept, skipWaits: true });
  await project.run();
  expect(take()).toEqual([expect.stringContaining('• Its execution ended with Error: no ledger')]);

  const { ledger, executions } = project.deployment;
  const aftermath = aftermathHandler({
    ...LIGHT_WIRING,
    plan: await project.deployment.plan(),
    ledger,
    executions,
    log: () => {},
    readWebhook: readSecret,
    outbox: { commandFlags: ' --stack Prod', alert: async () => {} },
  });
  const detail = { executionArn: 'x', name: 'x', error: 'Refused', cause: 'bad input' };
  await aftermath({ detail }, {});
  await aftermath({ detail }, {});
  expect(take()).toEqual([
    `steplake test: execution x failed before its run began.
• Refused: bad input
Once the cause is fixed: steplake run --stack Prod`,
  ]);
});

test("a test of the user's and a drill tell nobody, and the command line does", async () => {
  const { take } = await webhook();
  const project = new Project(`
    secrets: ['HOOK'], notify: { webhook: { secret: 'HOOK' }, on: ['warning'] },
    bronze: { a: { files: '*.csv', columns: { id: 'bigint' }, rules: { even: { sql: 'id = 0', severity: 'warn' } } } }`).land(
    { 'a.csv': 'id\n1\n' },
  );
  await runPipeline(project.path('pipeline.ts'), { sources: { a: [{ id: 1 }] }, quiet: true });
  expect((await project.cli('drill', '--seeds', '1')).code).toBe(0);
  expect(take()).toEqual([]);
  await project.cli('run');
  expect(take()).toHaveLength(1);
});

test.each([
  [{ webhook: 'https://hooks.test/s3cr3t' }, "a webhook's URL is a secret"],
  [{ webhook: { secret: 'OTHER' } }, 'names no declared secret'],
  [{ webhook: { secret: 'HOOK' }, on: ['failure'] }, "choose 'failed' or 'recovered' or 'warning'"],
])('%j is refused', async (notify, problem) => {
  const definition = { name: 'test', ...NOTIFY, notify, bronze: { a: pull(() => []) } };
  const { message } = await compile(definition).catch((error) => error);
  expect(message).toContain(problem);
  expect(message).not.toContain('s3cr3t');
});

test('a failed check is told with its samples, and so is the run that finds it mended', async () => {
  const { take } = await webhook();
  const checks = (least: number) => ({
    checks: { big: { sql: `select id from silver.c where id < ${least}` } },
  });
  const definition = {
    ...NOTIFY,
    bronze: { a: pull(() => [1]) },
    silver: { c: sql('select distinct id from bronze.a') },
  };
  const project = new Project({ ...definition, ...checks(2) });
  await project.run();
  expect(take()).toEqual([
    expect.stringContaining(
      '• check:big: CheckFailedError: Check big found 1 offending row: {"id":1}',
    ),
  ]);
  await project.define({ ...definition, ...checks(1) }).load();
  expect(take()).toEqual([expect.stringContaining('Done now: check:big')]);
});

test("a resume that skips a finished entity does not recover another run's failure of it", async () => {
  const { take } = await webhook();
  const { project, broken } = breakable();
  broken.set('a', 'down');
  const { runId } = await project.run();
  broken.clear();
  broken.set('b', 'down');
  await project.run();
  take();

  await project.load({ resume: runId });
  expect(take()).toEqual([]);
  broken.clear();
  await project.load();
  expect(take()).toEqual([expect.stringContaining('recovered')]);
});
