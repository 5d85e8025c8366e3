// A pruned scan gives what a whole one would, and fetches less.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { parquetMetadata } from 'hyparquet';
import { ByteWriter, parquetWriteBuffer } from 'hyparquet-writer';
import { writeMetadata } from 'hyparquet-writer/src/metadata.js';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { FileSet } from '../../../lambdas/sql/file-set.ts';
import { toColumn } from '../../../lambdas/sql/types.ts';
import { defineViews, tableView } from '../../../lambdas/sql/views.ts';
import { Workspace } from '../../../lambdas/sql/workspace.ts';
import { writeFiles } from '../../../lambdas/sql/write-files.ts';
import { FolderStore } from '../../../lambdas/store/folder-store.ts';
import { files, Project, range, sql } from '../../support/project.ts';

const folder = mkdtempSync(join(tmpdir(), 'steplake-test-'));
afterAll(() => rmSync(folder, { recursive: true, force: true }));
const store = new FolderStore(join(folder, 'lake'));
const OPTIONS = {
  folder,
  asOf: '1970-01-03T00:00:00Z',
  bindings: { n: { type: 'integer', value: 14 } },
};
const tables = {};

async function storeTable(name: string, queries: string[], partitionBy = []) {
  await Workspace.use(OPTIONS, async (workspace) => {
    const columns = (await workspace.db.columnsOf(queries[0])).map(({ name, type }) =>
      toColumn(name, type),
    );
    const layout = { store, folder: '', columns, partitionBy };
    const written = [];
    for (const query of queries) written.push(...(await writeFiles(workspace, layout, query)));
    tables[name] = { columns, partitionBy, files: written };
  });
}

async function read(workspace: Workspace, query: string, pruned: boolean) {
  const views = Object.entries(tables)
    .filter(([name]) => query.includes(`bronze.${name}`))
    .map(([name, content]) =>
      tableView(`bronze:${name}`, FileSet.ofRows(workspace, store, content)),
    );
  await defineViews(workspace, views, pruned ? [query] : undefined);
  return workspace.db.rows(`from (${query}\n) order by all`);
}

/** The share of a table's bytes that a query fetches, having checked its rows against a whole scan. */
function share(table: string, query: string) {
  return Workspace.use(OPTIONS, async (workspace) => {
    const rows = await read(workspace, query, true);
    const fetched = workspace.bytesFetched;
    expect(rows).toEqual(await read(workspace, query, false));
    return fetched / tables[table].files.reduce((sum, { size }) => sum + size, 0);
  });
}

// Ten files of four rows. Their times run from two days before 1970 to the last microsecond of a day.
const small = (file: number) => `
  select i as id, 9007199254740990 + i as big, timestamptz '1969-12-30' + interval (i * 6) hour - interval (i % 2) microsecond as ts,
    date '1969-12-30' + ${file} as day, chr(97 + ${file}) || repeat('é', i::int % 4 * 15) as name, (i / 4)::decimal(9, 2) as price,
    if(${file} % 3 = 0 or i % 7 = 0, null, i)::int as rare, if(i % 9 = 0, 'nan', i::varchar)::double as x, nullif('p${file % 5}', 'p4') as part
  from range(${file * 4}, ${file * 4 + 4}) as numbers(i)`;

const LARGE = `
  select i as id, timestamptz '2026-01-01' + interval (i) second as ts, md5(i::varchar) as noise, (i % 1000 / 8)::decimal(30, 3) as amount,
    (i % 100)::tinyint as tiny, (i % 7)::smallint as little, i % 2 = 0 as even, (i % 50 / 7)::float as f, (i % 3)::varchar::blob as bytes,
    date '2026-01-01' + (i // 86400)::int as day, {'a': i % 3, 'b': [i % 5, null]} as nested, map {'k': i % 4} as m, ('{"n":' || i % 3 || '}')::json as doc
  from range(380000) as numbers(i)`;

beforeAll(async () => {
  await storeTable(
    'small',
    Array.from({ length: 10 }, (_, file) => small(file)),
    ['part'],
  );
  await storeTable('large', [LARGE]);
});

test.each([
  ['id = 13', 1],
  ['id < 4', 1],
  ['id > 35', 1],
  ['13 >= id', 4],
  ['id = $n', 1],
  ['id in (1, 13, 14, 39)', 3],
  [`id in (${Array.from({ length: 12 }, (_, index) => index)})`, 3],
  ['id between 5 and 8', 2],
  ['big = 9007199254740993', 1],
  ["id = 1 or name = 'c'", 2],
  ["name like 'c%'", 2],
  ["ts::date = '1970-01-02'", 1],
  ["ts::date < '1969-12-31'", 1],
  ['ts >= now() + interval 4 day', 2],
  ['day >= now() + interval 4 day', 2],
  ['price > 8.9', 1],
  ['rare is not null', 6],
  ['rare::bigint = 5', 1],
  ["part = 'p1'", 2],
  ['part is null', 2],
  ['x > 1000', 10],
  ["id = 13 and x not in ('inf'::double, '-inf'::double, 'nan'::double, 1e999)", 1],
  ["id = 13 and name <> ':NaN,' and encode(name) <> '\\xFF'::blob", 1],
  ["name collate nocase = 'C'", 10],
  ['id % 40 = 1', 10],
])('where %s reads %i of ten files', async (condition, expected) => {
  expect(Math.round(10 * (await share('small', `from bronze.small where ${condition}`)))).toBe(
    expected,
  );
});

test.each([
  [
    "with c as (select id + 0 as n, id, ts::date as d from bronze.small) select n from c where d = '1970-01-02'",
    1,
  ],
  ['from bronze.small where id = 1 union all from bronze.small where id = 39', 2],
  ['from bronze.small where id = 1 and price < (select max(price) from bronze.small)', 10],
  [
    'select a.id, b.id as other from bronze.small a left join bronze.small b on b.id = a.id + 4 where a.id = 1',
    10,
  ],
  ['from (select id, row_number() over (order by id) as n from bronze.small) where id = 13', 10],
  ['from (from bronze.small order by id limit 5) where id > 3', 10],
  ['select count(*) from bronze.small', 10],
  ['from bronze.small where id between 4 and 7 order by price desc limit 2', 1],
  ['from bronze.small where id = 13 limit 2', 1],
  [
    'from bronze.small where id < 4 qualify row_number() over (partition by part order by id) = 1',
    1,
  ],
])('%s reads %i of ten files', async (query, expected) => {
  expect(Math.round(10 * (await share('small', query)))).toBe(expected);
});

test('any condition gives the rows that a whole scan does', async () => {
  const hours = fc
    .integer({ min: -1, max: 41 })
    .chain((step) =>
      fc
        .constantFrom(-1, 0, 1)
        .map(
          (micros) =>
            `timestamptz '1969-12-30' + interval (${step * 6}) hour + interval (${micros}) microsecond`,
        ),
    );
  const day = fc.integer({ min: -1, max: 10 }).map((days) => `date '1969-12-30' + ${days}`);
  const number = fc.integer({ min: -1, max: 41 });
  const operands = fc.oneof(
    fc.tuple(
      fc.constantFrom('id', 'rare', 'x', 'rare::bigint', 'id::double', 'price::int'),
      number,
    ),
    fc.tuple(
      fc.constant('big'),
      number.map((n) => 9007199254740990n + BigInt(n)),
    ),
    fc.tuple(
      fc.constantFrom('price', 'id'),
      number.map((n) => n / 4),
    ),
    fc.tuple(
      fc.constantFrom('ts', 'ts::date', 'day', 'ts::timestamp', 'ts::date::timestamptz'),
      fc.oneof(hours, day),
    ),
    fc.tuple(
      fc.constantFrom('name', 'part'),
      fc.constantFrom('', 'c', 'cé', `d${'é'.repeat(45)}`, 'p1', 'p3').map((text) => `'${text}'`),
    ),
  );
  const { condition } = fc.letrec((tie) => ({
    condition: fc.oneof(
      { maxDepth: 2 },
      fc
        .tuple(
          operands,
          fc.constantFrom('=', '<', '<=', '>', '>=', '<>', 'is not distinct from'),
          fc.boolean(),
        )
        .map(([[left, right], operator, swapped]) =>
          swapped ? `(${right}) ${operator} ${left}` : `${left} ${operator} (${right})`,
        ),
      fc
        .tuple(operands, fc.constantFrom('is null', 'is not null'))
        .map(([[left], check]) => `${left} ${check}`),
      fc
        .tuple(tie('condition'), fc.constantFrom('and', 'or', 'and not'), tie('condition'))
        .map(([a, operator, b]) => `((${a}) ${operator} (${b}))`),
    ),
  }));
  const conditions = fc.sample(condition, {
    seed: 20260101,
    numRuns: 15 * Number(process.env.PROPERTY_RUNS ?? 8),
  });
  const query = (where: string) => `select id from bronze.small where ${where}`;
  await Workspace.use(OPTIONS, async (workspace) => {
    await read(workspace, 'from bronze.small', false);
    await workspace.db.run('create table whole as from bronze.small');
    for (const where of conditions)
      expect(await read(workspace, query(where), true), where).toEqual(
        await workspace.db.rows(`select id from whole where ${where} order by all`),
      );
  });
}, 600_000);

test('a large file gives only the columns and row groups that are needed', async () => {
  expect(
    await share('large', "select sum(amount) from bronze.large where ts::date = '2026-01-01'"),
  ).toBeLessThan(0.08);
  expect(await share('large', 'select count(*) from bronze.large')).toBeLessThan(0.01);
  expect(await share('large', 'select id from bronze.large where tiny = 7 and id = 400000')).toBe(
    0,
  );
  expect(
    await share(
      'large',
      "select id from bronze.large where id = 1 and id + 0 = 1 and day = '2026-01-05'",
    ),
  ).toBeLessThan(0.01);
});

test('every type survives in the part of a file that is fetched', async () => {
  expect(await share('large', 'from bronze.large where id between 122879 and 122881')).toBeLessThan(
    0.7,
  );
  expect(
    await share(
      'large',
      'select nested.b[1] as b, m.k as k, doc.n as n, count(*) from bronze.large group by all',
    ),
  ).toBeLessThan(0.1);
});

test('a boolean partition is skipped', async () => {
  const rows = 'select i as id, [true, false, null][i + 1] as flag from range(3) as numbers(i)';
  await storeTable('flags', [rows], ['flag']);
  for (const condition of ['flag', 'not flag', 'flag = true', 'flag = false', 'flag is null'])
    expect(await share('flags', `from bronze.flags where ${condition}`), condition).toBeCloseTo(
      1 / 3,
    );
});

test('a value that begins with a byte order mark stays above the others', async () => {
  await storeTable('marked', [
    "select unnest([chr(65279) || 'id', 'apple', 'zebra']) as name",
    "select 'x' as name",
  ]);
  expect(await share('marked', "from bronze.marked where name = 'zebra'")).toBeGreaterThan(0.5);
});

/** Most writers do not say that a row group holds NaN. */
function withoutNanCounts(file: ArrayBuffer) {
  const metadata = parquetMetadata(file);
  for (const { meta_data } of metadata.row_groups.flatMap(({ columns }) => columns))
    meta_data.statistics.nan_count = undefined;
  const footer = new ByteWriter();
  writeMetadata(footer, metadata);
  const rows = file.slice(0, -metadata.metadata_length - 8);
  return Buffer.concat([rows, footer.getBuffer(), 'PAR1'].map((part) => Buffer.from(part)));
}

test("another tool's file gives the right rows, though its bounds leave NaN out", async () => {
  const ids = range(40_000);
  const columnData = [
    { name: 'x', type: 'DOUBLE', data: ids.map((id) => (id === 7 ? Number.NaN : id)) },
    { name: 'noise', type: 'STRING', data: ids.map((id) => String(id).padEnd(32, '.')) },
  ];
  const bytes = withoutNanCounts(parquetWriteBuffer({ columnData, codec: 'UNCOMPRESSED' }));
  await store.put('foreign.parquet', bytes);
  const stats = JSON.stringify({ minValues: { x: 1 }, maxValues: { x: 40_000 } });
  tables.foreign = {
    columns: [
      { name: 'x', type: 'double' },
      { name: 'noise', type: 'string' },
    ],
    partitionBy: [],
    files: [{ path: 'foreign.parquet', partitionValues: {}, size: bytes.length, stats }],
  };
  const rowsOf = (query: string) =>
    Workspace.use(OPTIONS, (workspace) => read(workspace, query, true));
  expect(bytes.length).toBeGreaterThan(2 ** 20);
  expect(await rowsOf('select count(*) as n from bronze.foreign where x > 50000')).toEqual([
    { n: 1 },
  ]);
  expect(await rowsOf('select isnan(max(x)) as nan from bronze.foreign')).toEqual([{ nan: true }]);
});

test('a file whose footer is not where the log says is fetched whole', async () => {
  const [file] = tables.large.files;
  tables.missized = { ...tables.large, files: [{ ...file, size: file.size - 1 }] };
  expect(await share('missized', 'select sum(amount) from bronze.missized')).toBeGreaterThan(1);
});

test('queries, rules, table rules and effects fetch what they need, and the run says how much', async () => {
  const csv = (day: number) => `id,day\n${day},2026-01-0${day}`;
  const one = "from bronze.a where day = '2026-01-02'";
  const p = new Project({
    bronze: { a: files({ id: 'bigint', day: 'date' }, { step: { maxFiles: 1 } }) },
    silver: {
      whole: sql('select id from bronze.a'),
      query: sql(`select id ${one}`),
      rule: sql('select 2 as id', { rules: { known: `id in (select id ${one})` } }),
      table_rule: sql('select 2 as id', {
        tableRules: { known: { sql: `from silver.table_rule where id not in (select id ${one})` } },
      }),
    },
    effects: { tell: { sql: `select id ${one}`, key: 'id', perform: async () => {} } },
  }).land({ '1.csv': csv(1), '2.csv': csv(2), '3.csv': csv(3) });
  const run = await p.load({ performEffects: true });
  const sizes = (await p.table('bronze:a')).content.files.map(({ size }) => size);
  expect(Object.fromEntries(await p.values('select entity, bytes_fetched from ops.runs'))).toEqual({
    'bronze:a': 3 * csv(1).length,
    'silver:whole': sizes[0] + sizes[1] + sizes[2],
    'silver:query': sizes[1],
    'silver:rule': sizes[1],
    'silver:table_rule': sizes[1],
    'effect:tell': sizes[1],
  });
  expect(run.of('silver:query').bytesFetched).toBe(sizes[1]);

  // A query that fetched the other files would now fail.
  const { store: lake, content } = await p.table('bronze:a');
  await lake.delete([content.files[0].path, content.files[2].path]);
  expect(await p.query(`select id ${one}`)).toEqual([{ id: 2 }]);
});
