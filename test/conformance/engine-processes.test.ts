// Real engine processes, killed, paused and stopped in mid-entity.
import { expect, test } from 'vitest';
import { startEngine } from '../support/engines.ts';
import { until } from '../support/faults.ts';
import { Project } from '../support/project.ts';

/** Three steps. Before the second it notes its engine's process id, and waits for the file `go`. */
const slow = (options: string) => `{
  async *extract({ cursor = 0 }) {
    for (let page = cursor; page < 3; page++) {
      if (page === 1) fs.appendFileSync(here + 'waiting', process.ppid + '\\n');
      while (page === 1 && !fs.existsSync(here + 'go-' + process.ppid) && !fs.existsSync(here + 'go')) await new Promise((done) => setTimeout(done, 50));
      fs.appendFileSync(here + 'pages', page + '\\n');
      yield { rows: [{ id: page }], cursor: page + 1 };
    }
  },
  columns: { id: 'bigint' }, rules: 'unchecked', step: { maxPages: 1 }, ${options} }`;

/** Gives the engine that is the nth to reach the middle of the entity. */
async function atWork(project: Project, engines, nth: number) {
  const pid = () => project.read('waiting').split('\n')[nth - 1];
  await until(pid);
  return engines.find(({ child }) => String(child.pid) === pid());
}

test('of three engines, those with every label share entities that are placed at once', async () => {
  const entity = slow(`labels: ['big', 'eu']`);
  const project = new Project(`bronze: { a: ${entity}, b: ${entity} }`);
  const [, ...fit] = await Promise.all(
    ['big', 'big,eu', 'eu,gpu,big'].map((labels) => startEngine(project, labels)),
  );
  const running = project.load();
  await atWork(project, fit, 2);

  const listed = (await project.cli('engines', '--json')).json();
  expect(Object.fromEntries(listed.map(({ labels, running }) => [labels, running.length]))).toEqual(
    { big: 0, 'big,eu': 1, 'eu,gpu,big': 1 },
  );
  project.write('go', '');
  expect((await running).entities.map(({ engine }) => engine.id).sort()).toEqual(
    fit.map(({ id }) => id).sort(),
  );
});

test('an entity outlives a killed, a stopped and a paused engine, and the paused one cannot commit', async () => {
  const project = new Project(
    `bronze: { a: ${slow(`labels: ['big'], failover: { retries: 2, lostAfterSeconds: 3 }`)} }`,
  );
  const engines = await Promise.all([1, 2, 3, 4].map(() => startEngine(project, 'big')));
  const running = project.load();

  (await atWork(project, engines, 1)).child.kill('SIGKILL');
  const leaving = await atWork(project, engines, 2);
  leaving.child.kill('SIGTERM');
  expect(await leaving.ended).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('handed over to'),
  });
  const paused = await atWork(project, engines, 3);
  paused.child.kill('SIGSTOP');
  const last = await atWork(project, engines, 4);

  // Its worker is not paused, and gets as far as its commit.
  project.write(`go-${paused.child.pid}`, '');
  await until(() => project.read('pages') === '0\n1\n');
  paused.child.kill('SIGCONT');
  await until(async () =>
    /no longer its own|report is dropped/.test((await project.cli('logs')).stdout),
  );
  expect(await project.column('select id from bronze.a')).toEqual([0]);

  project.write('go', '');
  expect((await running).of('bronze:a')).toMatchObject({
    attempts: 1,
    rowsWritten: 3,
    engine: { id: last.id, failovers: 2 },
  });
  expect(await project.column('select id from bronze.a')).toEqual([0, 1, 2]);
  expect(project.read('pages')).toBe('0\n1\n1\n2\n');
});

test('the limit on failovers stops the entity whatever its attempts, and an event says so', async () => {
  const project = new Project(
    `bronze: { a: ${slow(`labels: ['big'], failover: { retries: 1, lostAfterSeconds: 3 }, retry: { attempts: 3 }`)} }`,
  );
  const engines = await Promise.all([1, 2].map(() => startEngine(project, 'big')));
  const running = project.run();
  for (const nth of [1, 2]) (await atWork(project, engines, nth)).child.kill('SIGKILL');

  const run = await running;
  expect(run.of('bronze:a')).toMatchObject({
    status: 'failed',
    attempts: 1,
    rowsWritten: 1,
    error: { name: 'FailoverExhaustedError' },
  });
  const events = project
    .read('.steplake/events.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(events.filter((event) => event['detail-type'] === 'Failover Exhausted')).toMatchObject([
    { detail: { id: `${run.runId}/1/bronze:a/failover`, engine: { failovers: 1 } } },
  ]);
  expect((await project.cli('check')).stdout).toContain('it has failover and no backup');
});

test('a timeout and a stopped run each free the engine, and a resume goes on from the committed step', async () => {
  const project = new Project(`bronze: { a: ${slow(`labels: ['big']`)} }`);
  const engines = [await startEngine(project, 'big', '--max-entities', '1')];
  const stop = new AbortController();
  const running = project.run({}, stop.signal);
  await atWork(project, engines, 1);
  stop.abort();
  await running;

  const late = await project.run({ resume: 'last', entityTimeoutMinutes: 0.03 });
  expect(late.of('bronze:a').error.name).toBe('EntityTimeoutError');
  project.write('go', '');
  expect((await project.load({ resume: 'last' })).of('bronze:a').rowsWritten).toBe(3);
  expect(await project.column('select id from bronze.a')).toEqual([0, 1, 2]);
});
