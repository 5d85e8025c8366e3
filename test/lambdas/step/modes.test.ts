import { describe, expect, test } from 'vitest';
import { fail, files, Project, pull, sql } from '../../support/project.ts';

const COLUMNS = { id: 'bigint', day: 'date' };
const csv = (...days: number[]) =>
  ['id,day', ...days.map((day) => `${day},2026-01-0${day}`)].join('\n');
const APPENDS = { incremental: 'bronze.a', write: { mode: 'append' } };
const layers = (factor = 1, bronze = {}, silver = {}) => ({
  bronze: { a: files(COLUMNS, bronze) },
  silver: { b: sql(`select id * ${factor} as n, day from bronze.a`, { ...APPENDS, ...silver }) },
  gold: { c: sql('select sum(n) as total from silver.b') },
});
const silverRows = (p: Project) => p.column('select n from silver.b');
const everything = async (p: Project) => (await p.deployment.lake.list('')).map(({ key }) => key);

test('initial loads an empty lake in several steps, and refuses tables that hold data', async () => {
  const p = new Project(layers(1, { step: { maxFiles: 1 } })).land({
    '1.csv': csv(1),
    '2.csv': csv(2),
  });
  await p.load({ mode: 'initial' });
  expect((await p.run({ mode: 'initial' })).of('bronze:a').error.message).toContain(
    'already holds data',
  );
});

describe('full-refresh', () => {
  test('rebuilds in one commit, and an incremental dependant rebuilds after it', async () => {
    const p = new Project(layers()).land({ '1.csv': csv(1, 2) });
    await p.load();
    await p
      .define(layers(1, { rules: { late: 'id > 1' }, threshold: 0 }))
      .load({ mode: 'full-refresh', select: ['a'] });
    expect(await p.version('bronze:a')).toBe(1);
    await p.load();
    expect(await silverRows(p)).toEqual([2]);
    expect(p.log).toContain('silver:b: rebuilding, because rows of bronze.a were replaced');
  });

  test('needs --force when consumed files are gone, and a resume keeps the mode', async () => {
    const p = new Project(layers()).land({ '1.csv': csv(1), '2.csv': csv(2) });
    await p.load();
    p.remove('landing/1.csv');
    expect((await p.run({ mode: 'full-refresh' })).of('bronze:a').error.message).toMatch(
      /1\.csv.*--force/,
    );
    expect(await silverRows(p)).toEqual([1, 2]);
    expect((await p.load({ resume: 'last', force: true })).mode).toBe('full-refresh');
    expect(await silverRows(p)).toEqual([2]);
  });
});

test('validate runs every rule on all the input, reports true rates, and writes nothing', async () => {
  const p = new Project(layers()).land({ '1.csv': csv(1, 2, 3) });
  await p.load();
  const before = await everything(p);
  p.define(
    layers(
      1,
      { rules: { r: 'id > 1' }, step: { maxFiles: 1 } },
      { rules: { r: 'n > 2' }, threshold: 0 },
    ),
  ).land({ '2.csv': csv(4) });
  const run = await p.run({ mode: 'validate' });
  expect(run.entities).toMatchObject([
    { status: 'failed', rowsRead: 4, passRate: 75, error: { name: 'QualityThresholdError' } },
    { status: 'succeeded', rowsRead: 3, passRate: 66.66 },
    { status: 'succeeded', rowsRead: 1 },
  ]);
  expect(await everything(p)).toEqual(before);
  expect(await p.deployment.scratch.list('')).toEqual([]);
});

test('changed SQL recomputes an overwrite, and has the others ask for a refresh until they get one', async () => {
  const p = new Project(layers()).land({ '1.csv': csv(1) });
  await p.load();
  p.define({ ...layers(10), gold: { c: sql("select 'new' as shape from silver.b") } });
  expect((await p.load()).of('silver:b').warnings[0]).toContain(
    'steplake run --mode full-refresh --select silver:b',
  );
  expect([await silverRows(p), await p.column('select shape from gold.c')]).toEqual([[1], ['new']]);
  await p.load({ mode: 'full-refresh', select: ['b'] });
  expect((await p.load()).of('silver:b').warnings).toEqual([]);
  expect(await silverRows(p)).toEqual([10]);

  p.define(layers(10, {}, { write: { mode: 'merge', key: 'n' } }));
  expect((await p.run()).of('silver:b').error.message).toContain('A refresh is needed');
});

describe('a backfill', () => {
  const RANGE = { from: '2026-01-02', to: '2026-01-03' };
  const timed = { timeColumn: 'day' };

  test.each([{ mode: 'append' }, { mode: 'merge', key: 'day' }])(
    'redoes its range alone, downstream too, and again to no effect: %j',
    async (write) => {
      const bronze = { ...timed, step: { maxFiles: 1 }, rules: { r: 'id <> 3' }, threshold: 0 };
      const p = new Project(layers(1, bronze, { ...timed, write })).land({
        '1.csv': csv(1, 2),
        '2.csv': csv(3, 4),
      });
      await p.load();
      p.define(layers(10, { ...bronze, rules: 'unchecked' }, { ...timed, write })).land({
        '3.csv': csv(5),
      });
      for (const options of [{ ...RANGE, select: ['a'] }, RANGE, {}]) {
        await p.load(options);
        expect(await silverRows(p)).toEqual([1, 4, 20, 30, 50]);
        expect(await p.column('select total from gold.c')).toEqual([105]);
        expect(await p.column('select id from quarantine.bronze_a')).toEqual([]);
      }
    },
  );

  test('gives an extractor the range, and leaves its cursor where it belongs', async () => {
    let [factor, newest] = [1, 3];
    async function* extract({ cursor = 0, from, to }) {
      for (
        let day = from?.getUTCDate() ?? cursor + 1;
        day < (to?.getUTCDate() ?? newest + 1);
        day++
      ) {
        yield { rows: [{ id: day * factor, day: `2026-01-0${day}` }], cursor: day };
      }
    }
    const p = new Project({ bronze: { a: pull(fail, { ...timed, columns: COLUMNS, extract }) } });
    await p.load();
    [factor, newest] = [10, 5];
    await p.load({ from: '2026-01-03', to: '2026-01-04' });
    await p.load();
    expect(await p.column('select id from bronze.a')).toEqual([1, 2, 30, 40, 50]);
  });

  test('refuses to lose rows whose files are gone, and a pipeline with no timeColumn', async () => {
    const p = new Project(layers(1, timed)).land({ '1.csv': csv(1), '2.csv': csv(2) });
    await p.load();
    p.remove('landing/1.csv');
    await p.load(RANGE);
    p.remove('landing/2.csv');
    expect((await p.run(RANGE)).of('bronze:a').error.message).toContain('2.csv');
    await expect(p.define(layers()).run(RANGE)).rejects.toThrow('Give the entity a timeColumn');
  });
});

test("SQL's clock gives the logical time, so a table that reads it moves with the run", async () => {
  const clocks =
    '[now(), current_timestamp, localtimestamp, today(), current_date, ago(interval 0 day), transaction_timestamp()]::date[]';
  const p = new Project({
    bronze: { a: files(COLUMNS) },
    gold: {
      recent: sql('select id from bronze.a where day > current_date - 30'),
      clocks: sql(
        `select list_distinct(${clocks}) as days, hour(current_time::time) as h, day(age(date '2026-01-01')) as d`,
      ),
    },
  }).land({ '1.csv': csv(1, 5) });
  await p.load({ asOf: '2026-01-20T06:00Z' });
  expect(await p.values('select days, h, d from gold.clocks')).toEqual([[['2026-01-20'], 6, 19]]);
  await p.load({ asOf: '2026-01-20T07:00Z' });
  expect(await p.version('gold:recent')).toBe(0);
  for (const asOf of ['2026-02-02', '2026-01-20']) {
    await p.load({ asOf });
    expect(await p.column('select id from gold.recent')).toEqual([5]);
  }
});

test('select distinct * is not fooled by the columns that steplake adds', async () => {
  const p = new Project({
    bronze: { a: files(COLUMNS) },
    silver: {
      b: sql('select distinct * from bronze.a'),
      c: sql('from bronze.a x join bronze.a y using (id, day)'),
    },
  });
  await p.land({ '1.csv': csv(1) }).load();
  await p.land({ '2.csv': csv(1) }).load();
  expect(await p.column('select id from silver.b')).toEqual([1]);
  expect(Object.keys((await p.query('from silver.c'))[0])).toEqual([
    'id',
    'day',
    '_source_file',
    '_run_id',
    '_seq',
  ]);
});

describe('schema drift', () => {
  const drifted = async (schemaDrift) => {
    const p = new Project({
      bronze: { a: files(COLUMNS, { schemaDrift }) },
      silver: { b: sql('from bronze.a', APPENDS) },
    });
    await p.land({ '1.csv': csv(1) }).load();
    return { p, run: await p.land({ '2.csv': 'id,Sales Rep\n2,Ann\n' }).run() };
  };

  test('fail lists each difference', async () => {
    expect((await drifted('fail')).run.of('bronze:a').error.message).toContain(
      '2.csv has the undeclared Sales Rep, and lacks day',
    );
  });

  test('evolve adds the column, and a dependant follows its own policy', async () => {
    const { p, run } = await drifted('evolve');
    expect(await p.values('select id, day, sales_rep from bronze.a')).toEqual([
      [1, '2026-01-01', null],
      [2, null, 'Ann'],
    ]);
    expect(run.of('silver:b').error.message).toContain('sales_rep (varchar) is new');
  });

  test('ignore says what it drops', async () => {
    expect((await drifted('ignore')).run.of('bronze:a').warnings).toEqual([
      'Column day is missing, so new rows hold null in it.',
      'Column Sales Rep is not declared, and was ignored.',
    ]);
  });

  test('no policy retypes a column', async () => {
    const p = new Project({ bronze: { a: files(COLUMNS) } }).land({ '1.csv': csv(1) });
    await p.load();
    p.define({
      bronze: { a: files({ ...COLUMNS, id: 'double' }, { schemaDrift: 'evolve' }) },
    }).land({ '2.csv': csv(2) });
    expect((await p.run()).of('bronze:a').error.message).toContain(
      'id was bigint and is now double',
    );
  });
});

test('a transform streams its inputs in batches, exactly, and may be incremental', async () => {
  const sizes = [];
  const p = new Project({
    bronze: { a: files({ id: 'bigint' }) },
    silver: {
      b: {
        ...APPENDS,
        reads: ['bronze.a'],
        columns: { next: 'bigint' },
        rules: 'unchecked',
        async *transform({ read }) {
          for await (const batch of read('bronze.a')) {
            sizes.push(batch.length);
            yield batch.map(({ id }) => ({ next: BigInt(id) + 1n }));
          }
        },
      },
    },
  });
  await p.land({ '1.csv': `id\n${'1\n'.repeat(3000)}` }).load();
  await p.land({ '2.csv': 'id\n9007199254740993\n' }).load();
  expect(sizes).toEqual([2048, 952, 1]);
  expect(await p.values('select next, count(*) from silver.b group by 1')).toEqual([
    [2, 3000],
    ['9007199254740994', 1],
  ]);
});

describe('a backfill loses and repeats nothing', () => {
  const DAY_2 = { from: '2026-01-02', to: '2026-01-02' };

  test('when an extractor can only give the present', async () => {
    const extract = ({ asOf }) => [[{ id: asOf.getUTCDate(), day: asOf }]];
    const p = new Project({
      bronze: { a: pull(fail, { timeColumn: 'day', columns: COLUMNS, extract }) },
    });
    for (const asOf of ['2026-01-02', '2026-01-09']) await p.load({ asOf });
    expect((await p.run({ ...DAY_2, asOf: '2026-01-10' })).of('bronze:a').error.message).toContain(
      'would lose 1 row',
    );
    expect((await p.load({ resume: 'last', force: true })).of('bronze:a').rowsDeleted).toBe(1);
  });

  test("when it takes away a key's latest row", async () => {
    const merged = (rules) => ({
      bronze: {
        a: files(
          { ...COLUMNS, v: 'integer' },
          {
            timeColumn: 'day',
            write: { mode: 'merge', key: 'id', orderBy: 'day' },
            rules,
            threshold: 0,
          },
        ),
      },
    });
    const p = new Project(merged({ r: 'v > 0' })).land({
      '1.csv': 'id,day,v\n1,2025-12-31,0\n1,2026-01-01,1\n1,2026-01-02,50\n',
    });
    await p.load();
    await p.define(merged({ r: 'v between 1 and 9' })).load(DAY_2);
    expect(await p.column('select v from bronze.a')).toEqual([1]);
    expect(await p.column('select v from quarantine.bronze_a')).toEqual(['0', '50']);
  });

  test('when a dependant shifts the time, or appends its whole result', async () => {
    const timed = { timeColumn: 'day' };
    const p = new Project({
      bronze: { a: files(COLUMNS, timed) },
      silver: {
        shifted: sql('select * replace (day - 1 as day) from bronze.a', { ...APPENDS, ...timed }),
        whole: sql('from bronze.a', { write: { mode: 'append' }, ...timed }),
      },
    }).land({ '1.csv': csv(2, 3) });
    await p.load();
    await p.load(DAY_2);
    for (const name of ['shifted', 'whole'])
      expect(await p.column(`select id from silver.${name}`)).toEqual([2, 3]);
  });
});

test('an incremental table that filters by the clock moves too, and a mistyped time stops no source', async () => {
  const p = new Project({
    bronze: { a: files(COLUMNS), api: pull(() => [1]) },
    silver: { b: sql('select id as n from bronze.a where day > current_date - 3', APPENDS) },
  }).land({ '1.csv': csv(1, 3) });
  await p.load({ asOf: '2026-01-03' });
  await p.load({ asOf: '2026-01-05' });
  expect(await silverRows(p)).toEqual([3]);
  await p.load({ asOf: '2962-01-01' });
  expect((await p.load()).states['bronze:api']).toBe('succeeded');
});

test('validate refuses an overwrite as a real run would, and an overwrite follows a file that goes', async () => {
  const p = new Project(layers(1, { write: { mode: 'overwrite', maxDeleteRatio: 0.5 } })).land({
    '1.csv': csv(1),
    '2.csv': csv(2, 3),
  });
  await p.load();
  p.remove('landing/2.csv');
  for (const mode of ['validate', 'incremental'])
    expect((await p.run({ mode })).of('bronze:a').error.name).toBe('UnsafeWriteError');
});

test('types that Delta stores as text are themselves again in rules and downstream', async () => {
  const spans =
    'select unnest([interval 9 day, interval 10 day]) as span, \'{"a":1}\'::json as doc';
  const p = new Project({
    silver: { a: sql(spans, { rules: { short: 'span < interval 11 day' } }) },
    gold: { b: sql('select max(span) as longest, max(doc.a::int) as a from silver.a') },
  });
  await p.load();
  expect(await p.values('select longest, a from gold.b')).toEqual([['10 days', 1]]);
});
