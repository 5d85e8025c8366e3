import { cpSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { Project } from '../support/project.ts';

const PIPELINE = `
  bronze: { orders: { files: '*.csv', columns: { id: 'bigint', note: 'string' }, rules: { has_id: 'id is not null' } } },
  gold: { total: { sql: 'select count(*) as n from bronze.orders', rules: 'unchecked' } }`;

test('the shop example runs, retries its flaky source, and adds nothing the second time', async () => {
  const p = new Project('');
  for (const file of ['pipeline.ts', 'generate.mjs'])
    cpSync(packageFile(`examples/shop/${file}`), p.path(file));
  await import(p.path('generate.mjs'));
  const first = await p.cli('run');
  expect(first.code).toBe(0);
  expect(first.stderr).toContain('bronze:rates: succeeded on attempt 2/3');
  expect(first.stdout).toContain(
    '8 succeeded, 0 failed, 0 skipped.\n1,887 rows read, 1,860 written, 7 quarantined.',
  );
  expect(await p.column('select sum(orders) from gold.daily_revenue')).toEqual([580]);
  expect((await p.load()).totals.rowsRead).toBe(0);
});

test('run, show, runs and query agree, and --json prints one value and nothing else', async () => {
  const p = new Project(`retry: console.log('noise'), ${PIPELINE}`).land({
    'a.csv': 'id,note\n1,\u001b[2J\n',
  });
  const run = await p.cli('run', '--json');
  const summary = run.json();
  expect(summary).toMatchObject({
    status: 'succeeded',
    mode: 'incremental',
    durationSeconds: expect.any(Number),
    totals: { entities: 2, rowsWritten: 2 },
  });
  expect(summary.entities[0]).toMatchObject({
    entity: 'bronze:orders',
    status: 'succeeded',
    attempts: 1,
    startedAt: expect.stringMatching(/^\d{4}-.*Z$/),
    finishedAt: expect.stringMatching(/^\d{4}-.*Z$/),
    rowsRead: 1,
    rowsWritten: 1,
    rowsQuarantined: 0,
    passRate: 100,
    rowsPerSecond: expect.any(Number),
    table: 'bronze.orders',
    writeMode: 'append',
  });
  expect(run.stderr).toContain('noise');
  expect(run.stderr).not.toContain('\u001b');

  // History and tables stay readable while the pipeline file is broken.
  p.write('pipeline.ts', 'export default {');
  expect((await p.cli('show', summary.runId, '--json')).json()).toEqual(summary);
  expect((await p.cli('runs', '--json')).json()).toMatchObject([
    { runId: summary.runId, status: 'succeeded' },
  ]);
  expect((await p.cli('runs', '--stats', '--json')).json()).toContainEqual(
    expect.objectContaining({
      entity: 'bronze:orders',
      runs: 1,
      p95: summary.entities[0].durationSeconds,
    }),
  );
  expect((await p.cli('query', 'select n from gold.total', '--json')).json()).toEqual([{ n: 1 }]);
  expect((await p.cli('query', 'select note from bronze.orders')).stdout).toBe(
    'note\n\\x1b[2J\n(1 row)\n',
  );
  expect(await p.cli('check')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('pipeline.ts could not be loaded'),
  });
});

test('a failed run exits 1 and ends with the command that resumes it', async () => {
  const p = new Project(PIPELINE).land({ 'a.csv': 'id,note\n,x\n' });
  const failed = await p.cli('run', '--quiet');
  expect(failed).toMatchObject({ code: 1, stderr: '' });
  const [, resume] = /steplake (run --resume \S+)\n$/.exec(failed.stdout);
  expect((await p.cli('skip', 'orders', 'landing/a.csv')).code).toBe(0);
  expect((await p.cli(...resume.split(' '))).code).toBe(0);
});

test('check and graph describe the pipeline without running it', async () => {
  const p = new Project(PIPELINE);
  expect(await p.cli('check')).toMatchObject({
    code: 0,
    stdout: `gold:total: refreshed incrementally: it keeps running totals, once its inputs reach 16 MiB.
new: bronze:orders, gold:total
Pipeline test is valid: 2 entities and 1 rule bind.\n`,
  });
  const { stdout } = await p.cli('graph');
  expect(stdout).toContain('2 entities (1 bronze, 0 silver, 1 gold), 1 dependency, 2 waves');
  expect(stdout).toContain('Wave 2: gold:total');
  expect(stdout).toContain('  bronze_orders --> gold_total');
  expect((await p.cli('runs')).stdout).toBe('No runs yet.\n');
});

test.each([
  [['run', '--nope'], 2, "unknown option '--nope'"],
  [['run', '--select', 'ordrs'], 2, 'Did you mean orders?'],
  [['run', '--layers', 'tin'], 2, "is 'tin'; choose 'bronze'"],
  [['run', '--as-of', '2026-02-30'], 2, 'write it like 2026-01-31'],
  [['run', '--resume', 'nope'], 2, 'There is no run nope'],
  [['query', 'from gold.nope'], 1, 'There is no table gold.nope'],
  [['query', "from read_text('pipeline.ts')"], 1, 'Permission Error'],
  [['run', '-C', 'elsewhere'], 2, 'There is no pipeline at'],
])('%j exits %i', async (args, code, message) => {
  expect(await new Project(PIPELINE).cli(...args)).toMatchObject({
    code,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test("the README's pipeline runs", async () => {
  const p = new Project('').land({
    'orders/1.csv': 'id,status,amount,updated_at\n1,paid,9.50,2026-01-01\n',
  });
  p.write(
    'pipeline.ts',
    /```ts\n(.*?)```/s.exec(readFileSync(packageFile('README.md'), 'utf8'))[1],
  );
  await p.load();
  expect(await p.values('select status, total from gold.revenue')).toEqual([['paid', 9.5]]);
});
