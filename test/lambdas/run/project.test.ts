// What a team's project adds to a run: modules, parameters, stages, secrets and a deadline.
import { expect, test } from 'vitest';
import { defineModule, definePipeline, RetryAfterError } from '../../../pipeline/index.ts';
import { setVariable, skipWaits, until } from '../../support/faults.ts';
import { fail, Project, pull, sql } from '../../support/project.ts';

test('modules may not declare a name twice', () => {
  const module = defineModule({ bronze: { a: pull(() => []) } });
  expect(() => definePipeline({ name: 'p', modules: [module], ...module })).toThrow(
    'bronze.a is declared in modules[0] and in the pipeline itself',
  );
});

test('an error in an sqlFile names the file and the line', async () => {
  const project = new Project({
    bronze: { a: pull(() => [1]) },
    silver: { b: { sqlFile: 'sql/b.sql', rules: 'unchecked' } },
  });
  await expect(project.run()).rejects.toThrow('sql/b.sql');
  project.write('sql/b.sql', '\ufeff-- ids\r\nselect id\r\nform bronze.a where');
  await expect(project.run()).rejects.toThrow(/sql\/b\.sql:3/);
  project.write('sql/b.sql', '-- ids\nselect id,\n  nope\nfrom bronze.a');
  expect((await project.run()).of('silver:b').error.message).toMatch(/sql\/b\.sql:3/);
});

test('a disabled or excluded entity is left as it is, and its dependants read its last rows', async () => {
  const definition = (options) => ({
    bronze: { a: pull(() => [1], options), b: pull(() => [1]) },
    silver: { c: sql('from bronze.a') },
  });
  const project = new Project(definition({}));
  await project.load();
  const run = await project.define(definition({ enabled: false })).load({ exclude: ['b'] });
  expect(run.states).toEqual({ 'bronze:a': 'skipped (disabled)', 'silver:c': 'succeeded' });
  expect(await project.column('select id from silver.c')).toEqual([1]);
});

test('parameters reach code and SQL as typed values, and a new value is a new definition', async () => {
  let seen: object;
  const project = new Project({
    params: { least: 1, note: 'plain', since: { type: 'date', default: '2026-01-01' } },
    bronze: {
      a: pull(
        ({ params, stage, mode }) => {
          seen = { params, stage, mode };
          return [1, 2];
        },
        { write: { mode: 'merge', key: 'id' } },
      ),
    },
    silver: {
      b: sql(
        "select id, $note as note, $since + 1 as next, '$note' as quoted from bronze.a where id >= $least",
      ),
    },
  });
  const rows = () => project.values('select id, note, next, quoted from silver.b');
  await project.load();
  expect(await rows()).toHaveLength(2);

  const note = "'); drop table x; --\\ $least";
  await project.load({ params: { least: '2', note } });
  expect(seen).toEqual({
    params: { least: 2, note, since: '2026-01-01' },
    stage: 'default',
    mode: 'incremental',
  });
  expect(await rows()).toEqual([[2, note, '2026-01-02', '$note']]);

  await expect(project.run({ params: { leest: 1 } })).rejects.toThrow('Did you mean least?');
  await expect(project.run({ params: { least: '1.5' } })).rejects.toThrow('give a whole number');
  await expect(project.run({ resume: 'last', params: { least: 3 } })).rejects.toThrow(
    'a resume keeps that',
  );
});

test('two stages share no table and no run', async () => {
  const project = new Project(
    `bronze: { a: { *extract({ stage }) { yield [{ stage }]; }, columns: { stage: 'string' }, rules: 'unchecked' } }`,
  );
  const [dev] = await Promise.all([
    project.cli('run', '--param', 'stage=dev', '--json'),
    project.load(),
  ]);
  const [rows, runs, outside] = await Promise.all([
    project.cli('query', 'select stage from bronze.a', '--stage', 'dev', '--json'),
    project.cli('runs', '--param', 'stage=dev', '--json'),
    project.cli('run', '--stage', '../up'),
  ]);
  expect([rows.json(), await project.column('select stage from bronze.a')]).toEqual([
    [{ stage: 'dev' }],
    ['default'],
  ]);
  expect(runs.json()).toMatchObject([{ runId: dev.json().runId, stage: 'dev' }]);
  expect(outside).toMatchObject({ code: 2, stderr: expect.stringContaining('The stage is') });
});

test('a secret is read afresh on each attempt, and is refused when unset, undeclared or in a cursor', async () => {
  setVariable('ROTATED', 'first-rotation-value');
  const seen = [];
  const project = new Project({
    secrets: ['ROTATED', 'NEVER_SET'],
    maxConcurrency: 1,
    retry: { attempts: 2, baseWaitSeconds: 0 },
    bronze: {
      rotated: pull(async ({ secret }) => {
        seen.push(await secret('ROTATED'));
        setVariable('ROTATED', 'second-rotation-value');
        return fail(JSON.stringify(seen));
      }),
      unset: pull(({ secret }) => secret('NEVER_SET')),
      undeclared: pull(({ secret }) => secret('PATH')),
      stored: pull(() => [], {
        async *extract({ secret }) {
          yield { rows: [], cursor: `/next?key=${await secret('ROTATED')}` };
        },
      }),
    },
  });
  const { entities } = await project.run();
  expect(seen).toEqual(['first-rotation-value', 'second-rotation-value']);
  expect(entities.map(({ attempts, error }) => [attempts, error.message])).toEqual([
    [2, '["[redacted]","[redacted]"]'],
    [1, expect.stringContaining('export NEVER_SET=')],
    [1, expect.stringContaining("not among the pipeline's secrets")],
    [1, expect.stringContaining('key=[redacted]", which would store a secret')],
  ]);
});

test("the wait is the longer of the policy's and the one that Retry-After asks for", async () => {
  const waited = skipWaits(30, 60, 77);
  const asked = ['77', '1'];
  const throttled = pull(({ attempt }) => {
    if (attempt === 3) return [1];
    throw new Error('wrapped', {
      cause: new RetryAfterError('429', { retryAfter: asked[attempt - 1] }),
    });
  });
  await new Project({ retry: { attempts: 3 }, bronze: { throttled } }).load();
  expect(waited).toEqual([77, 60]);
  const inAMinute = new Date(Date.now() + 60_000).toUTCString();
  expect(new RetryAfterError('429', { retryAfter: inAMinute }).retryAfterSeconds).toBeCloseTo(
    60,
    -1,
  );
});

const SPINS = `maxConcurrency: 1, bronze: Object.fromEntries(['a', 'b'].map((name) => [name, {
  *extract() { fs.writeFileSync(here + 'began', 'x'); while (!fs.existsSync(here + 'mended')); yield [{ id: 1 }]; },
  columns: { id: 'bigint' }, rules: 'unchecked', retry: { attempts: 5 },
}]))`;

test("the run's deadline stops what is under way, skips the rest, and starts again on a resume", async () => {
  const project = new Project(SPINS);
  const run = await project.run({ runTimeoutMinutes: 0.04 });
  expect(run.states).toEqual({ 'bronze:a': 'failed (deadline)', 'bronze:b': 'skipped (deadline)' });
  expect(run.of('bronze:a')).toMatchObject({ attempts: 1, error: { name: 'RunTimeoutError' } });
  project.write('mended', '');
  expect((await project.load({ resume: 'last' })).totals.rowsWritten).toBe(2);
});

test('stop ends a run from another process, and logs tells its story over all passes', async () => {
  const project = new Project(SPINS);
  const running = project.run();
  await until(() => project.read('began'));
  expect((await project.cli('stop', 'last')).stdout).toMatch(/^Stopped run .* Resume it with/);
  expect((await running).status).toBe('aborted');

  project.write('mended', '');
  await project.redrive();
  const [all, one, unknown, again] = await Promise.all(
    [['logs'], ['logs', 'last', 'b'], ['logs', 'last', 'c'], ['stop', 'last']].map((args) =>
      project.cli(...args),
    ),
  );
  expect(all.stdout).toMatch(
    /started.*stopped with the stop command.*redriven.*bronze:a: succeeded/s,
  );
  expect(one.stdout).toMatch(/^\S+ info +bronze:b: succeeded[^\n]*\n$/);
  expect(unknown).toMatchObject({ code: 2, stderr: expect.stringContaining('has no entity c') });
  expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining('is not running') });
});
