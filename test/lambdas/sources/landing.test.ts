import { utimesSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { interceptCommits } from '../../support/faults.ts';
import { fail, files, Project, range, sql } from '../../support/project.ts';

const ids = (options = {}) => ({
  bronze: { a: files({ id: 'bigint' }, options) },
  silver: { b: sql('from bronze.a') },
});
const stored = (p: Project) => p.column('select id from bronze.a');

test('running twice on the same files adds nothing, and commits nothing', async () => {
  const p = new Project(ids()).land({ '1.csv': 'id\n1\n' });
  await p.load();
  utimesSync(p.path('landing/1.csv'), new Date(), new Date(Date.now() + 60_000));
  expect((await p.load()).totals).toMatchObject({ succeeded: 2, rowsRead: 0 });
  expect([await p.version('bronze:a'), await p.version('silver:b')]).toEqual([0, 0]);
});

test('a file with an old modification time is loaded, once', async () => {
  const p = new Project(ids()).land({ 'm.csv': 'id\n1\n' });
  await p.load();
  p.land({ 'a.csv': 'id\n2\n' });
  utimesSync(p.path('landing/a.csv'), new Date(0), new Date(0));
  await p.load();
  await p.load();
  expect(await stored(p)).toEqual([1, 2]);
});

test('with no file yet there is an empty table, and a warning', async () => {
  const p = new Project(ids());
  expect((await p.load()).of('bronze:a').warnings[0]).toContain('No file matches');
  expect(await p.column('select id from silver.b')).toEqual([]);
});

test('names with spaces, quotes, signs and accents work', async () => {
  const names = [
    'a b.csv',
    'o\'neil".csv',
    'c++.csv',
    '100%25.csv',
    '*.csv',
    '[x]?.csv',
    'é/日本.CSV',
    'k=v/$(id).csv',
  ];
  const p = new Project(ids({ files: '**/*.csv' })).land(
    Object.fromEntries(names.map((name, id) => [name, `id\n${id}\n`])),
  );
  p.land({ '~$open.csv': 'lock', '.hidden.csv': 'x' });
  await p.load();
  expect(await p.values('select id, _source_file from bronze.a')).toEqual(
    names.map((name, id) => [id, name]),
  );
});

describe('steps', () => {
  const backlog = (length: number) =>
    Object.fromEntries(range(length).map((n) => [`${100 + n}.csv`, `id\n${n}\n`]));
  const failThirdCommit = (p: Project) => {
    let commits = 0;
    p.wrapLake = (lake) =>
      interceptCommits(lake, (commit) => (++commits === 3 ? fail() : commit()));
  };

  test('an append keeps the steps that it committed, past log checkpoints and folded manifests', async () => {
    const p = new Project(ids({ step: { maxFiles: 1 } })).land(backlog(22));
    failThirdCommit(p);
    expect((await p.run()).of('bronze:a')).toMatchObject({ status: 'failed', rowsWritten: 2 });
    expect((await p.load({ resume: 'last' })).of('bronze:a').rowsWritten).toBe(22);
    expect((await p.load()).totals.rowsRead).toBe(0);
    expect(await stored(p)).toEqual(range(22));
  });

  test('readers of an overwrite see the old table until its last step', async () => {
    const p = new Project(ids({ write: { mode: 'overwrite' }, step: { maxBytes: 1 } })).land({
      '101.csv': 'id\n99\n',
    });
    await p.load();
    failThirdCommit(p.land(backlog(4)));
    expect((await p.run()).of('bronze:a')).toMatchObject({ status: 'failed', rowsWritten: 0 });
    expect(await stored(p)).toEqual([99]);
    expect((await p.load({ resume: 'last' })).of('bronze:a').rowsWritten).toBe(4);
    expect(await stored(p)).toEqual(range(4));
  });
});

describe('a file that is replaced', () => {
  const replace = async (options) => {
    const p = new Project(ids({ rules: { small: 'id < 9' }, threshold: 0, ...options })).land({
      'a.csv': 'id\n1\n9\n',
      'b.csv': 'id\n5\n',
    });
    await p.load();
    await p.land({ 'a.csv': 'id\n2\n8\n' }).load();
    return p;
  };

  test('is new input, and the log says so', async () => {
    const p = await replace({});
    expect(p.log).toContain('a.csv was replaced with new content');
    expect(await stored(p)).toEqual([1, 2, 5, 8]);
  });

  test.each([{ mode: 'append' }, { mode: 'merge', key: 'id' }])(
    "loses its earlier rows in the same commit, with 'replace' and %j",
    async (write) => {
      const p = await replace({ onReplacedFile: 'replace', write });
      expect(await stored(p)).toEqual([2, 5, 8]);
      expect(await p.column('select id from quarantine.bronze_a')).toEqual([]);
      expect(await p.version('bronze:a')).toBe(1);
    },
  );
});
