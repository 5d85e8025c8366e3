import { describe, expect, test } from 'vitest';
import { files, Project, pull, sql } from '../../support/project.ts';

const COLUMNS = { id: 'bigint', t: 'integer', v: 'string' };
const keyed = (write, options = {}) =>
  new Project({ bronze: { a: files(COLUMNS, { write: { key: 'id', ...write }, ...options }) } });
const csv = (...rows: string[]) => ['id,t,v', ...rows].join('\n');
const load = async (p: Project, name: string, ...rows: string[]) =>
  (await p.land({ [name]: csv(...rows) }).run()).of('bronze:a');

describe('merge', () => {
  test('every row read is written, quarantined, superseded or unchanged', async () => {
    const p = keyed({ mode: 'merge', orderBy: 't' }, { threshold: 0 });
    await load(p, '1.csv', '1,5,a', '2,5,a');
    expect(await load(p, '2.csv', '1,4,old', '2,5,a', '3,1,x', '3,2,y', ',1,z')).toMatchObject({
      rowsRead: 5,
      rowsWritten: 1,
      rowsQuarantined: 1,
      rowsSuperseded: 2,
      rowsUnchanged: 1,
    });
    expect(await p.column('select _reasons[1] from quarantine.bronze_a')).toEqual([
      'id: the key is null',
    ]);
  });

  test.each([
    ['in one batch, with no orderBy', { mode: 'merge' }, [['7,1,a', '7,2,b']]],
    ['in one batch, at one time', { mode: 'merge', orderBy: 't' }, [['7,1,a', '7,1,b']]],
    ['in two batches, at one time', { mode: 'merge', orderBy: 't' }, [['7,1,a'], ['7,1,b']]],
    ['in scd2', { mode: 'scd2', orderBy: 't' }, [['7,1,a'], ['7,1,b']]],
  ])(
    'different rows that cannot be ordered fail the entity, naming the key: %s',
    async (_case, write, batches) => {
      const p = keyed(write);
      let result: { error?: unknown };
      for (const [index, rows] of batches.entries())
        result = await load(p, `${index}.csv`, ...rows);
      expect(result.error).toMatchObject({
        name: 'AmbiguousKeyError',
        message: expect.stringContaining('id = 7'),
      });
    },
  );

  test('with no orderBy a later batch wins, and a file that is corrected in place always does', async () => {
    for (const [write, second] of [
      [{ mode: 'merge' }, '2.csv'],
      [{ mode: 'merge', orderBy: 't' }, '1.csv'],
    ]) {
      const p = keyed(write);
      await load(p, '1.csv', '1,1,a');
      await load(p, second, '1,1,b');
      expect(await p.column('select v from bronze.a')).toEqual(['b']);
    }
  });

  test('a row gives way when its file is corrected, also if its key has moved to another file', async () => {
    const p = keyed({ mode: 'merge', orderBy: 't' });
    await load(p, '1.csv', '1,1,a');
    await p.land({ '1.csv': csv('2,1,a'), '2.csv': csv('1,1,b') }).load();
    expect(await p.column('select v from bronze.a where id = 1')).toEqual(['b']);
  });

  test('only files that hold changed keys are rewritten, and only those that may are fetched', async () => {
    const p = keyed({ mode: 'merge', orderBy: 't' });
    for (const [index, rows] of [['1,1,a', '3,1,a'], ['2,1,a'], ['50,1,a']].entries())
      await load(p, `${index}.csv`, ...rows);
    const before = (await p.table('bronze:a')).content.files.map(({ path }) => path);
    const fetched = [];
    p.wrapLake = (lake) =>
      Object.assign(Object.create(lake), {
        download: (key, path) => fetched.push(key) && lake.download(key, path),
      });
    await load(p, '3.csv', '2,2,b');
    const after = (await p.table('bronze:a')).content.files.map(({ path }) => path);
    expect(before.map((path) => after.includes(path))).toEqual([true, false, true]);
    expect(fetched.map((key) => before.indexOf(key.replace('bronze/a/', ''))).sort()).toEqual([
      0, 1,
    ]);
  });
});

test('scd2: A, B, A is three versions, a late row slots in, and a replay changes nothing', async () => {
  const p = keyed({ mode: 'scd2', orderBy: 't' });
  const history = () => p.values('select valid_from, valid_to, v, is_current, _seq from bronze.a');
  await load(p, '1.csv', '1,1,A');
  expect(await load(p, '2.csv', '1,3,A')).toMatchObject({ rowsWritten: 0, rowsUnchanged: 1 });
  await load(p, '3.csv', '1,2,B');
  const expected = [
    [1, 2, 'A', false, 3],
    [2, 3, 'B', false, 3],
    [3, null, 'A', true, 3],
  ];
  expect(await history()).toEqual(expected);
  await load(p, '4.csv', '1,1,A', '1,2,B', '1,3,A');
  expect(await history()).toEqual(expected);
});

describe('whenMissing', () => {
  test.each([
    [{ mode: 'merge', whenMissing: 'delete' }, 'select id from bronze.a'],
    [{ mode: 'scd2', whenMissing: 'close' }, 'select id from bronze.a where is_current'],
  ])('%j spares a key whose row was only quarantined', async (write, live) => {
    const p = keyed(write, { snapshot: true, threshold: 0 });
    await load(p, '2026/01/01/x.csv', '1,1,a', '2,1,a', '3,1,a');
    expect(await load(p, 'x_20260102.csv', '1,1,a', '2,bad,a')).toMatchObject({ rowsDeleted: 1 });
    expect(await p.column(live)).toEqual([1, 2]);
  });

  test('a query that is read whole deletes and closes keys, and reopens those that return', async () => {
    let ids = [1, 2];
    const from = "select id, date '2026-01-01' as t from bronze.a";
    const p = new Project({
      bronze: { a: pull(() => ids, { write: { mode: 'overwrite' } }) },
      silver: {
        now: sql(from, { write: { mode: 'merge', key: 'id', whenMissing: 'delete' } }),
        past: sql(from, { write: { mode: 'scd2', key: 'id', orderBy: 't', whenMissing: 'close' } }),
      },
    });
    for (const [day, present] of [[1, 2], [1], [1, 2], [2]].entries()) {
      ids = present;
      await p.load({ asOf: `2026-01-0${day + 1}` });
      expect(await p.column('select id from silver.now')).toEqual(ids);
    }
    expect(await p.values('select id, day(valid_from), day(valid_to) from silver.past')).toEqual([
      [1, 1, 4],
      [2, 1, 2],
      [2, 3, null],
    ]);
  });

  test('snapshots that bronze appends can be applied downstream', async () => {
    const write = { mode: 'scd2', key: 'id', orderBy: '_snapshot_date', whenMissing: 'close' };
    const p = new Project({
      bronze: { a: files(COLUMNS, { snapshot: true }) },
      silver: { a: sql('from bronze.a', { incremental: 'bronze.a', write }) },
    });
    await p
      .land({ '2026-01-01.csv': csv('1,1,a', '2,1,a'), '2026-01-02.csv': csv('1,1,a') })
      .load();
    expect(await p.values('select id, valid_to from silver.a')).toEqual([
      [1, null],
      [2, '2026-01-02'],
    ]);
  });
});

describe('maxDeleteRatio', () => {
  test.each([
    [{ mode: 'overwrite' }],
    [{ mode: 'merge', key: 'id', whenMissing: 'delete' }],
    [{ mode: 'scd2', key: 'id', whenMissing: 'close' }],
  ])('stops an empty or truncated snapshot under %j, unless it is forced', async (write) => {
    const p = new Project({
      bronze: { a: files(COLUMNS, { snapshot: true, write: { ...write, maxDeleteRatio: 0.5 } }) },
    });
    const live = () =>
      p.column(`select id from bronze.a ${write.mode === 'scd2' ? 'where is_current' : ''}`);
    await load(p, '2026-01-01.csv', '1,1,a', '2,1,a', '3,1,a');
    for (const rows of [[], ['1,1,a']]) {
      expect((await load(p, '2026-01-02.csv', ...rows)).error.name).toBe('UnsafeWriteError');
      expect(await live()).toEqual([1, 2, 3]);
    }
    await p.load({ force: true });
    expect(await live()).toEqual([1]);
  });
});

test('partition values survive whatever they hold, and an empty one is quarantined', async () => {
  const values = "['a/b c', '100%', 'é=''\"', 'NULL', repeat('x', 300), null, '']";
  const p = new Project({
    silver: {
      a: sql(`select unnest(${values}) as k, 1 as n`, {
        write: { mode: 'overwrite', partitionBy: 'k' },
        threshold: 0,
      }),
    },
  });
  await p.load();
  expect(await p.column('select k from silver.a')).toEqual([
    '100%',
    'NULL',
    'a/b c',
    'x'.repeat(300),
    'é=\'"',
    null,
  ]);
  expect(await p.column('select k from quarantine.silver_a')).toEqual(['']);
});

test('a snapshot with a ragged row removes no key, and one that a filter empties removes all', async () => {
  const write = { mode: 'merge', key: 'id', orderBy: '_snapshot_date', whenMissing: 'delete' };
  const p = new Project({
    bronze: {
      a: files(COLUMNS, { snapshot: true, threshold: 0, write }),
      all: files(COLUMNS, { snapshot: true, threshold: 0 }),
    },
    silver: { open: sql("from bronze.all where v = 'open'", { incremental: 'bronze.all', write }) },
  });
  await load(p, '2026-01-01.csv', '1,1,open', '2,1,open');
  expect((await load(p, '2026-01-02.csv', '1,1,done', '2,1,done,oops')).warnings[0]).toContain(
    'no key was taken for missing',
  );
  expect(await p.column('select id from bronze.a')).toEqual([1, 2]);
  expect(await p.column('select id from silver.open')).toEqual([]);
});

test('a late snapshot keeps a key only if every later one holds it back', async () => {
  const write = { mode: 'merge', key: 'id', whenMissing: 'delete' };
  const options = { snapshot: true, write, rules: { r: "v <> 'oops'" }, threshold: 0 };
  const p = new Project({ bronze: { a: files({ id: 'bigint', v: 'string' }, options) } });
  await p.land({ '2026-01-03.csv': 'id,v\n1,oops\n2,oops' }).load();
  await p.land({ '2026-01-01.csv': 'id,v\n1,fine\n2,fine' }).load();
  expect(await p.column('select id from bronze.a')).toEqual([1, 2]);
  await p.land({ '2026-01-02.csv': 'id,v\n1,oops' }).load();
  expect(await p.column('select id from bronze.a')).toEqual([1]);
});

test('a late key that a later snapshot lacks was never in the table, and is no deletion', async () => {
  const write = { mode: 'merge', key: 'id', whenMissing: 'delete', maxDeleteRatio: 0 };
  const p = new Project({ bronze: { a: files({ id: 'bigint' }, { snapshot: true, write }) } });
  await p.land({ '2026-01-03.csv': 'id\n1' }).load();
  const late = await p.land({ '2026-01-02.csv': 'id\n1\n2' }).load();
  expect(late.of('bronze:a').rowsDeleted).toBe(0);
  expect(await p.column('select id from bronze.a')).toEqual([1]);
});
