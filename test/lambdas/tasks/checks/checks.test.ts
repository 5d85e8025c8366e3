import { expect, test } from 'vitest';
import { compile } from '../../../../compiler/compile.ts';
import { PageSource } from '../../../../ops/page/page-source.ts';
import { definePipeline } from '../../../../pipeline/define-pipeline.ts';
import { checkOf } from '../../../support/check.ts';
import { fail, files, Project, pull, range, sql } from '../../../support/project.ts';

const ORPHANS = 'select id from silver.orders anti join bronze.customers using (id)';

function shop(check = {}, more = {}) {
  return {
    bronze: {
      orders: files({ id: 'bigint' }, { files: 'orders/*' }),
      customers: files({ id: 'bigint' }, { files: 'customers/*' }),
    },
    silver: { orders: sql('select id from bronze.orders') },
    checks: { orphans: { sql: ORPHANS, ...check } },
    ...more,
  };
}

const LANDED = { 'orders/1.csv': 'id\n5\n4\n3\n2\n1\n', 'customers/1.csv': 'id\n1\n' };
const MISSING_CUSTOMERS = { 'customers/2.csv': 'id\n2\n3\n4\n5\n' };
const FOUND = 'Check orphans found 4 offending rows: {"id":2}, {"id":3}, {"id":4}';

test('offending rows fail every run and resume until they are mended, and the tables stay', async () => {
  const project = new Project(shop()).land(LANDED);
  const first = await project.run();
  expect(first.status).toBe('failed');
  expect(first.of('check:orphans')).toMatchObject({
    status: 'failed',
    attempts: 1,
    quality: 'failed',
    error: { name: 'CheckFailedError', message: FOUND },
  });
  expect(await project.column('select id from silver.orders')).toEqual(range(5));
  const page = new PageSource(project.deployment, { flags: '', polls: false });
  expect(JSON.parse(await page.json('state')).attention).toMatchObject([
    { level: 'error', title: 'check:orphans failed', error: { message: FOUND } },
  ]);

  const idle = await project.run();
  expect([idle.status, idle.totals.rowsRead]).toEqual(['failed', 0]);
  expect((await project.run({ resume: first.runId })).states).toMatchObject({
    'silver:orders': 'skipped (checkpoint)',
    'check:orphans': 'failed',
  });

  const mended = await project.land(MISSING_CUSTOMERS).load();
  expect(mended.of('check:orphans')).toMatchObject({ quality: 'passed', warnings: [] });
  expect(project.log).toContain('no offending rows');
  expect((await project.run({ resume: first.runId })).status).toBe('succeeded');
});

test('a check that warns does so in every run, and the run succeeds', async () => {
  const project = new Project(shop({ severity: 'warn' })).land(LANDED);
  for (const run of [await project.load(), await project.load()])
    expect(run.of('check:orphans')).toMatchObject({ quality: 'warning', warnings: [FOUND] });
});

test('a check adds no edge between its tables, and is skipped when one of them fails', async () => {
  const { bronze } = shop();
  const customers = pull(() => fail(), { retry: { attempts: 1 } });
  const project = new Project(shop({}, { bronze: { ...bronze, customers } })).land(LANDED);
  expect((await project.run()).states).toEqual({
    'bronze:orders': 'succeeded',
    'bronze:customers': 'failed',
    'silver:orders': 'succeeded',
    'check:orphans': 'skipped (upstream)',
  });
});

test('validate mode checks the rows that would be written, and a check can be selected', async () => {
  const project = new Project(shop({ tags: ['keys'] })).land(LANDED);
  expect((await project.run({ mode: 'validate' })).of('check:orphans').error.message).toBe(FOUND);
  const alone = await project.run({ select: ['check:orphans'] });
  expect(alone.entities.map(({ error }) => error.message)).toEqual([
    'silver.orders has not been built yet. Build it too: steplake run --select +check:orphans',
  ]);
  await project.load({ exclude: ['tag:keys'] });
  await project.land(MISSING_CUSTOMERS).load({ mode: 'validate' });
  expect((await project.run({ select: ['check:*'] })).states).toEqual({
    'check:orphans': 'failed',
  });
});

test('a check from a module and a file takes parameters, and is placed at its line', async () => {
  const checks = { small: { sqlFile: 'small.sql' } };
  const definition = shop({}, { checks: {}, params: { most: 5 }, modules: [{ checks }] });
  const project = new Project(definition).land(LANDED);
  project.write('small.sql', 'select *\nfrom bronze.orders\nwhere id > $most; -- none\n');
  await project.load();
  expect((await project.run({ params: { most: 4 } })).of('check:small').error.message).toBe(
    'Check small found 1 offending row: {"id":5,"_source_file":"orders/1.csv"}',
  );

  project.write('small.sql', 'from bronze.orders\nwhere total > 0');
  const { problems } = await checkOf(await project.deployment.plan(), project);
  expect(problems).toEqual([expect.stringMatching(/^check:small: small\.sql:2: .*"total"/)]);
  expect((await project.run()).of('check:small').error.message).toMatch(/^small\.sql:2: /);
});

test('a check is retried after a fault of the store, and reads only the files that it needs', async () => {
  const checks = {
    all: { sql: 'from bronze.orders where id % 7 = 9', retry: { attempts: 2, baseWaitSeconds: 0 } },
    late: { sql: 'from bronze.orders where id > 100' },
  };
  const project = new Project(shop({}, { checks })).land(LANDED);
  await project.load();
  await project.land({ 'orders/2.csv': 'id\n6\n' }).load({ exclude: ['check:*'] });
  let faults = 1;
  project.wrapLake = (lake) =>
    Object.assign(Object.create(lake), {
      get: (...args) => (faults-- > 0 ? Promise.reject(new Error('reset')) : lake.get(...args)),
    });
  const all = (await project.load({ select: ['all'] })).of('check:all');
  expect(all.attempts).toBe(2);
  const late = (await project.load({ select: ['late'] })).of('check:late');
  expect(late.bytesFetched).toBeLessThan(all.bytesFetched);
});

test('a check that runs past its timeout is stopped', async () => {
  const project = new Project(`
    bronze: { a: { async *extract() { yield [{ id: 1 }]; }, columns: { id: 'bigint' }, rules: 'unchecked' } },
    checks: { endless: { sql: 'from range(10000000000000) where hash(range) = 1', timeoutMinutes: 0.005, retry: { attempts: 1 } } }`);
  expect((await project.run()).of('check:endless').error.name).toBe('EntityTimeoutError');
});

test.each([
  [{}, 'checks.c needs sql or sqlFile'],
  [{ sql: 'select 1', sqlFile: 'c.sql' }, 'checks.c has both sql and sqlFile'],
  [{ sqlFile: 'gone.sql' }, 'checks.c.sqlFile names gone.sql, which does not exist'],
  [{ sql: 'from silver.order' }, 'checks.c.sql reads the unknown table silver.order'],
  [{ sql: 'delete from silver.orders' }, 'checks.c.sql'],
  [{ sql: 'select $most' }, 'checks.c.sql uses $most'],
  [{ sql: 'select 1', severity: 'warning' }, 'checks.c.severity'],
])('the check %j is refused', async (c, message) => {
  const compiling = async () =>
    compile(definePipeline({ name: 'p', ...shop({}, { checks: { c } }) }));
  await expect(compiling()).rejects.toThrow(message);
});

test('a cycle points to checks only when a rule closes it', async () => {
  const tableRules = { known: { references: { column: 'id', table: 'gold.b' } } };
  const gold = { b: sql('from silver.a') };
  await expect(
    compile({ name: 'p', silver: { a: sql('select 1 as id', { tableRules }) }, gold }),
  ).rejects.toThrow('Only a rule of silver.a reads gold.b. Move that rule to checks');
  await expect(
    compile({ name: 'p', silver: { a: sql('from gold.b', { tableRules }) }, gold }),
  ).rejects.toThrow('Remove one of these reads.');
});

test('a check or an entity that fails shows what it fetched', async () => {
  const warned = await new Project(shop({ severity: 'warn' })).land(LANDED).load();
  const gold = { few: sql('from silver.orders', { rules: { small: 'id < 2' } }) };
  const failed = await new Project(shop({}, { gold })).land(LANDED).run();
  for (const key of ['check:orphans', 'gold:few']) {
    expect(failed.of(key).status).toBe('failed');
    expect(failed.of(key).bytesFetched).toBeGreaterThan(0);
  }
  expect(failed.of('check:orphans').bytesFetched).toBe(warned.of('check:orphans').bytesFetched);
});
