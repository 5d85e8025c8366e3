import { expect, test } from 'vitest';
import { abandon } from '../../../lambdas/lake/receipts.ts';
import { maintainTable } from '../../../lambdas/maintenance/maintain.ts';
import { maintainTables } from '../../../ops/maintain.ts';
import { interceptCommits } from '../../support/faults.ts';
import { fail, files, Project, range, sql } from '../../support/project.ts';

const maintain = async (p: Project, hours: number, key = 'bronze:a') =>
  maintainTable(await p.world(), key, hours, { folder: p.path('tmp') });
const parquetFiles = async (p: Project) =>
  (await (await p.table('bronze:a')).store.list('')).filter(({ key }) => key.includes('part-'));

async function loaded(options = {}) {
  const p = new Project({
    bronze: { a: files({ id: 'bigint' }, { step: { maxFiles: 1 }, threshold: 0, ...options }) },
    silver: { b: sql('from bronze.a', { incremental: 'bronze.a', write: { mode: 'append' } }) },
  });
  await p.land(Object.fromEntries(range(3).map((n) => [`${n}.csv`, `id\n${n}\nbad\n`]))).load();
  return p;
}

test('compaction does not fool an incremental dependant, whether it had caught up or not', async () => {
  const p = await loaded();
  await p.land({ '4.csv': 'id\n4\n' }).load({ select: ['a'] });
  expect(await maintain(p, 1)).toMatchObject({ filesCompacted: 5, filesRemoved: 0 });
  expect((await p.load()).of('silver:b').rowsRead).toBe(1);
  expect(await p.column('select id from silver.b')).toEqual(range(4));
  expect(await maintain(p, 1)).toMatchObject({ filesCompacted: 0 });
});

test('the past can be read by version and by time, until its retention ends', async () => {
  const p = await loaded();
  const at = new Date((await (await p.table('bronze:a')).at(1)).state.committedAt);
  await maintain(p, 1);
  expect(await p.column('select id from bronze.a', { version: 0 })).toEqual([1]);
  expect(await p.column('select id from bronze.a', { at })).toEqual([1, 2]);
  await expect(p.query('from bronze.a', { at: new Date(0) })).rejects.toThrow(
    'did not exist at 1970',
  );

  await maintain(p, 0);
  expect(await parquetFiles(p)).toHaveLength(2);
  await expect(p.query('from bronze.a', { version: 0 })).rejects.toThrow('past its retention');
  expect((await p.load()).totals.rowsRead).toBe(0);
  expect(await p.column('select count(*) from quarantine.bronze_a')).toEqual([3]);
});

test('a step whose files are removed just before its commit starts again', async () => {
  const p = await loaded();
  await maintain(p, 0);
  let removed: unknown;
  p.wrapLake = (lake) =>
    interceptCommits(lake, async (commit) => {
      removed ??= await maintain(p, 0);
      return commit();
    });
  await p.land({ '4.csv': 'id\n4\n' }).load();
  expect(removed).toMatchObject({
    filesCompacted: 0,
    filesRemoved: expect.toSatisfy((files) => files >= 3),
  });
  expect(await p.column('select id from silver.b')).toEqual(range(4));
});

test('so does a step whose input is removed while it reads', async () => {
  const p = await loaded();
  let maintaining: Promise<unknown>;
  const download = (lake) => async (key, path) => {
    maintaining ??= maintain(p, 0);
    await maintaining;
    return lake.download(key, path);
  };
  p.wrapLake = (lake) => Object.assign(Object.create(lake), { download: download(lake) });
  expect((await p.load({ mode: 'full-refresh', select: ['b'] })).of('silver:b')).toMatchObject({
    attempts: 1,
    rowsWritten: 3,
  });
});

test('the draft of an unfinished refresh is kept', async () => {
  const p = await loaded();
  let commits = 0;
  p.wrapLake = (lake) => interceptCommits(lake, (commit) => (++commits === 2 ? fail() : commit()));
  await p.run({ mode: 'full-refresh' });
  await maintain(p, 0);
  await p.load({ resume: 'last' });
  expect(await p.column('select id from bronze.a')).toEqual(range(3));
});

test('a table that has only abandoned an attempt is maintained and loaded with no migration commit', async () => {
  const project = new Project({ bronze: { a: files({ id: 'bigint' }) } }).land({
    'a.csv': 'id\n1',
  });
  await abandon(await project.table('bronze:a'), 'earlier/1/1');
  await maintainTables(project.deployment, { retentionHours: 1 });
  await project.load();
  const { format, snapshot, state } = await project.table('bronze:a');
  expect([format, snapshot.version, state.abandoned]).toEqual([2, 1, ['earlier/1/1']]);
  expect(await project.column('select id from bronze.a')).toEqual([1]);
});
