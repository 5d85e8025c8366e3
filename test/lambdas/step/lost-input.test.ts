// Nothing discards rows that cannot be loaded again, unless it is forced to.
import { describe, expect, test } from 'vitest';
import { skipFile } from '../../../lambdas/sources/files/skip-file.ts';
import { restoreTables } from '../../../ops/restore.ts';
import { fail, files, Project, pull, sql } from '../../support/project.ts';

const COLUMNS = { id: 'bigint', day: 'date' };
const JANUARY = { from: '2026-01-01', to: '2026-01-31' };
const FEBRUARY = { from: '2026-02-01', to: '2026-02-28' };
const REFRESH = { mode: 'full-refresh' } as const;
const OVERWRITE = { write: { mode: 'overwrite' } };
const csv = (...rows: string[]) => ['id,day', ...rows].join('\n');
const ids = (p: Project, table = 'bronze.a') => p.column(`select id from ${table}`);

async function refusal(p: Project, options, entity = 'bronze:a') {
  const { error } = (await p.run(options)).of(entity);
  expect(error).toMatchObject({
    name: 'UnsafeWriteError',
    message: expect.stringContaining('--force'),
  });
  return error.message;
}

describe('an overwrite whose files have been archived', () => {
  test('keeps its rows through a backfill and a new definition', async () => {
    const pipeline = (rules) => ({
      bronze: {
        a: files({ id: 'bigint' }, { files: 'countries.csv', rules, ...OVERWRITE }),
        b: files(COLUMNS, { files: 'b.csv', timeColumn: 'day' }),
      },
    });
    const p = new Project(pipeline('unchecked')).land({
      'countries.csv': 'id\n1',
      'b.csv': csv('1,2026-01-01'),
    });
    await p.load();
    p.remove('landing/countries.csv');
    await p.load(JANUARY);
    const run = await p.define(pipeline({ r: 'id > 0' })).load();
    expect(run.of('bronze:a').warnings[0]).toContain('the input is gone');
    expect(await refusal(p, REFRESH)).toContain('countries.csv');
    expect(await ids(p)).toEqual([1]);
  });

  test('does not go back to an older snapshot', async () => {
    const p = new Project({
      bronze: { a: files({ id: 'bigint' }, { snapshot: true, ...OVERWRITE }) },
    });
    await p.land({ '2026-01-01.csv': 'id\n1', '2026-01-02.csv': 'id\n2' }).load();
    p.remove('landing/2026-01-02.csv');
    await p.load();
    expect(await ids(p)).toEqual([2]);
  });
});

test('a backfill pulls an overwrite again, though it has a timeColumn', async () => {
  const extract = () => [[{ id: 1, day: '2026-03-01' }]];
  const p = new Project({
    bronze: { a: pull(fail, { columns: COLUMNS, timeColumn: 'day', extract, ...OVERWRITE }) },
  });
  await p.load();
  await p.load(JANUARY);
  expect(await ids(p)).toEqual([1]);
});

describe('a file that was sent again with other rows', () => {
  const sentTwice = async () => {
    const p = new Project({ bronze: { a: files(COLUMNS, { timeColumn: 'day' }) } });
    await p.land({ 'export.csv': csv('1,2026-01-10', '2,2026-01-11') }).load();
    return p.land({ 'export.csv': csv('3,2026-02-10') });
  };

  test('stops a backfill of its earlier rows and a refresh, loaded or not, but no other backfill', async () => {
    const p = await sentTwice();
    for (const options of [JANUARY, REFRESH]) await refusal(p, options);
    await p.load();
    for (const options of [JANUARY, REFRESH])
      expect(await refusal(p, options)).toContain('the earlier content of export.csv');
    await p.load(FEBRUARY);
    expect(await ids(p)).toEqual([1, 2, 3]);

    await p.load({ ...REFRESH, force: true });
    await p.load(REFRESH);
    expect(await ids(p)).toEqual([3]);
  });

  test('stops no refresh of a merge while it has every key, as late as before', async () => {
    const write = { mode: 'merge', key: 'id', orderBy: 'day' };
    const p = new Project({ bronze: { a: files(COLUMNS, { write }) } });
    await p.land({ 'export.csv': csv('1,2026-01-10') }).load();
    await p.land({ 'export.csv': csv('1,2026-01-11', '2,2026-01-11') }).load(REFRESH);
    for (const rows of [['2,2026-01-11'], ['1,2026-01-10', '2,2026-01-11']])
      expect(await refusal(p.land({ 'export.csv': csv(...rows) }), REFRESH)).toContain(
        '1 row from',
      );
  });

  test('stops a refresh when only its new content was skipped', async () => {
    const p = await sentTwice();
    await skipFile(p.deployment, (await p.deployment.plan()).entities[0], 'export.csv');
    await refusal(p, REFRESH);
  });
});

test.each([REFRESH, JANUARY])(
  'a resume looks again for files that have gone: %j',
  async (options) => {
    const rows = {
      'a.csv': csv('1,2026-01-01'),
      'b.csv': csv('2,2026-01-02'),
      'c.csv': csv('3,2026-01-03'),
    };
    const p = new Project({
      bronze: { a: files(COLUMNS, { timeColumn: 'day', step: { maxFiles: 1 } }) },
    }).land(rows);
    await p.load();
    p.define({
      bronze: {
        a: files(COLUMNS, { timeColumn: 'day', step: { maxFiles: 1 }, rules: { r: 'id <> 2' } }),
      },
    });
    expect((await p.run(options)).status).toBe('failed');

    // The draft has read a.csv already.
    for (const name of ['a.csv', 'c.csv']) p.remove(`landing/${name}`);
    const resume = { resume: 'last', acceptBelowThreshold: ['a'] };
    expect(await refusal(p, resume)).toContain('no longer be read: c.csv.');
    expect(await ids(p)).toEqual([1, 2, 3]);
    await p.land({ 'c.csv': rows['c.csv'] }).load(resume);
    expect(await ids(p)).toEqual([1, 3]);
  },
);

test('a backfill needs the files of the rows that its range holds back', async () => {
  const p = new Project({
    bronze: { a: files(COLUMNS, { timeColumn: 'day', rules: { r: 'id > 1' }, threshold: 0 }) },
  });
  await p.land({ '1.csv': csv('1,2026-01-01') }).load();
  p.remove('landing/1.csv');
  expect(await refusal(p, JANUARY)).toContain('1.csv');
});

describe('a refresh of a source that gives only the present', () => {
  test.each([{ mode: 'append' }, { mode: 'merge', key: 'id' }])(
    'needs --force to drop earlier pulls: %j',
    async (write) => {
      let today = 1;
      const p = new Project({ bronze: { a: pull(() => [today], { write }) } });
      await p.load();
      await p.load(REFRESH);
      today = 2;
      await p.load();
      expect(await refusal(p, REFRESH)).toContain('would lose 1 row');
      expect(await ids(p)).toEqual([1, 2]);
      await p.load({ resume: 'last', force: true });
      expect(await ids(p)).toEqual([2]);
    },
  );

  test('needs --force for a key that its input drops in the same run, or beside a new rule', async () => {
    const pipeline = (rules) => ({
      bronze: { a: files({ id: 'bigint' }, OVERWRITE) },
      silver: { b: sql('select id from bronze.a', { write: { mode: 'merge', key: 'id' }, rules }) },
    });
    const p = new Project(pipeline('unchecked'));
    await p.land({ 'a.csv': 'id\n1\n2' }).load();
    await refusal(p.land({ 'a.csv': 'id\n2\n3' }), REFRESH, 'silver:b');
    await p.define(pipeline({ r: 'id > 0' })).load();
    await refusal(p, { ...REFRESH, select: ['b'] }, 'silver:b');
  });

  test('needs --force to drop a held row', async () => {
    let present = [1, 2];
    const p = new Project({
      bronze: { a: pull(() => present, { rules: { r: 'id > 1' }, threshold: 0 }) },
    });
    await p.load();
    await p.load(REFRESH);
    present = [2];
    expect(await refusal(p, REFRESH)).toContain('would lose 1 row');
  });

  test("needs --force for the keys that a query's input has lost, and not for those a new filter drops", async () => {
    let present = [1, 2];
    const pipeline = (where) => ({
      bronze: { a: pull(() => present, OVERWRITE) },
      silver: {
        b: sql(`select id from bronze.a where ${where}`, { write: { mode: 'merge', key: 'id' } }),
      },
    });
    const p = new Project(pipeline('true'));
    await p.load();
    await p.define(pipeline('id > 1')).load({ select: ['b'] });
    await p.load({ ...REFRESH, select: ['b'] });
    expect(await ids(p, 'silver.b')).toEqual([2]);

    present = [3];
    await p.load();
    expect(await refusal(p, REFRESH, 'silver:b')).toContain('1 row that its inputs no longer give');
  });
});

test('a restore brings back held rows that a forced backfill dropped', async () => {
  let present = [{ id: -1, day: '2026-01-05' }];
  const options = { columns: COLUMNS, timeColumn: 'day', rules: { r: 'id > 0' }, threshold: 0 };
  const p = new Project({ bronze: { a: pull(fail, { ...options, extract: () => [present] }) } });
  await p.load();
  present = [];
  const { runId } = await p.load({ ...JANUARY, force: true });
  expect(await ids(p, 'quarantine.bronze_a')).toEqual([]);
  await restoreTables(p.deployment, { before: runId }, async () => {});
  expect(await ids(p, 'quarantine.bronze_a')).toHaveLength(1);
});

describe('an empty input', () => {
  test('is not what a refresh has when only its last step is empty', async () => {
    const pipeline = (rules) => ({
      bronze: { a: files({ id: 'bigint' }, { rules, threshold: 0, step: { maxFiles: 1 } }) },
    });
    const p = new Project(pipeline('unchecked')).land({ 'a.csv': 'id\n1', 'b.csv': '' });
    await p.load();
    await p.define(pipeline({ r: 'id > 1' })).load(REFRESH);
    expect(await ids(p)).toEqual([]);
  });

  const KEYED = { key: 'id', orderBy: '_snapshot_date' };
  test.each([
    { mode: 'merge', whenMissing: 'delete', ...KEYED },
    { mode: 'scd2', whenMissing: 'close', ...KEYED },
    { mode: 'overwrite' },
  ])('file does not empty a table, unless that is allowed: %j', async (write) => {
    const pipeline = (more = {}) => ({
      bronze: { a: files({ id: 'bigint' }, { snapshot: true, write: { ...write, ...more } }) },
    });
    const live = write.mode === 'scd2' ? 'bronze.a where is_current' : 'bronze.a';
    const p = new Project(pipeline());
    await p.land({ '2026-01-01.csv': 'id\n1\n2' }).load();
    expect(await refusal(p.land({ '2026-01-02.csv': '' }), {})).toContain(
      '2026-01-02.csv gave no rows',
    );
    expect(await ids(p, live)).toEqual([1, 2]);
    await p.define(pipeline({ maxDeleteRatio: 1 })).load();
    expect(await ids(p, live)).toEqual([]);
  });

  test.each([{ mode: 'merge', key: 'id', whenMissing: 'delete' }, { mode: 'overwrite' }])(
    'pull does not either, though a query may: %j',
    async (write) => {
      let present = [1];
      const p = new Project({
        bronze: { a: pull(() => present, { write }) },
        silver: { b: sql('from bronze.a', { write }) },
      });
      await p.load();
      present = [];
      expect(await refusal(p, {})).toContain('The pull gave no rows');
      await p.load({ force: true, select: ['a'] });
      await p.load();
      expect(await ids(p, 'silver.b')).toEqual([]);
    },
  );
});

describe('a dependant that merges whole results', () => {
  const MERGE = { write: { mode: 'merge', key: 'id' } };
  const pipeline = (bronze) => ({
    bronze: { a: files({ id: 'bigint' }, bronze) },
    silver: { b: sql('select id from bronze.a', MERGE), copy: sql('select id from bronze.a') },
    gold: { c: sql('from silver.copy', MERGE) },
  });
  const restore = async (p: Project, before: string) => {
    const { restored } = await restoreTables(
      p.deployment,
      { before, select: ['bronze:a'] },
      async () => {},
    );
    return restored.map(({ entity }) => entity);
  };

  test('rebuilds when its input is restored or refreshed, also through an overwrite', async () => {
    const p = new Project(pipeline({}));
    await p.land({ '1.csv': 'id\n1', '2.csv': 'id\n2' }).load();
    const { runId } = await p.land({ 'bad.csv': 'id\n9' }).load();
    expect(await restore(p, runId)).toEqual(['bronze:a']);
    p.remove('landing/bad.csv');
    await p.load();
    for (const table of ['silver.b', 'gold.c']) expect(await ids(p, table)).toEqual([1, 2]);

    p.remove('landing/2.csv');
    await p.load({ ...REFRESH, select: ['a'], force: true });
    await p.load();
    for (const table of ['silver.b', 'gold.c']) expect(await ids(p, table)).toEqual([1]);
  });

  test('is restored with its input when it holds history, and keeps that', async () => {
    const p = new Project(pipeline(OVERWRITE));
    for (const id of [1, 2]) await p.land({ 'a.csv': `id\n${id}` }).load();
    const { runId } = await p.land({ 'a.csv': 'id\n9' }).load();
    expect(await restore(p, runId)).toEqual(['bronze:a', 'silver:b', 'silver:copy', 'gold:c']);
    const run = await p.land({ 'a.csv': 'id\n3' }).load();
    for (const table of ['silver.b', 'gold.c']) expect(await ids(p, table)).toEqual([1, 2, 3]);
    expect(run.of('silver:b').warnings).toEqual([]);
  });
});
