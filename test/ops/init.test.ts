import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { initProject } from '../../ops/init/init-project.ts';
import { parquet, STYLE, styled, xlsx, zip } from '../support/file-makers.ts';
import { Project, range, temporaryFolder } from '../support/project.ts';

function emptyProject() {
  const p = new Project('');
  p.remove('pipeline.ts');
  return p;
}

test('with no files it writes a project that runs, and it never overwrites one', async () => {
  const p = emptyProject();
  expect((await p.cli('init')).code).toBe(0);
  await p.load();
  expect(await p.values('select entity, row_count from gold.row_counts')).toEqual([['orders', 3]]);
  await expect(initProject(p.folder, [])).rejects.toThrow('exists already');
});

test("it infers columns from the user's files, and guesses nothing", async () => {
  const p = emptyProject();
  const given = {
    'Sales 2026-01.csv':
      "Report\n\nOrder ID;Zip;Price (€);Day;It's `ok`\n1;01234;1.234;01/02/2026;yes\n",
    'Sales 2026-02.csv': "Order ID;Zip;Price (€);Day;It's `ok`\n2;99999;2,50;13/02/2026;no\n",
    'order.json':
      '{"data":[{"_id":1,"at":"2026-01-01T10:00:00Z","due":"01/02/2026","lines":[{"n":1}]}]}',
  };
  for (const [name, content] of Object.entries(given)) p.write(`in/${name}`, content);
  const { entities } = await initProject(p.folder, [p.path('in')]);
  expect(
    entities.map(({ name, spelling, columns }) => [
      name,
      spelling,
      columns.map((c) => `${c.name} ${c.needs ?? c.type}`),
    ]),
  ).toEqual([
    [
      'sales',
      { dateFormat: 'DD/MM/YYYY', decimalSeparator: ',' },
      ['order_id bigint', 'zip string', 'price decimal(18,2)', 'day date', 'it_s_ok boolean'],
    ],
    ['order', {}, ['id bigint', 'at timestamp', 'due dateFormat', 'lines json']],
  ]);
  expect((await p.load()).totals.rowsQuarantined).toBe(0);
  expect(await p.values('select zip, price, day from silver.sales')).toEqual([
    ['01234', 1234, '2026-02-01'],
    ['99999', 2.5, '2026-02-13'],
  ]);
});

/** Runs init over some files, and then the bronze entities that it wrote, in this process. */
async function started(given, options = {}) {
  const p = emptyProject();
  for (const [name, content] of Object.entries(given)) p.write(`in/${name}`, content);
  const { entities, skipped } = await initProject(p.folder, [p.path('in')], options);
  const source = p.read('pipeline.ts').replace(/^import .*\n\nexport default/, 'return');
  const { bronze } = new Function('definePipeline', source)((definition) => definition);
  const loaded = new Project({ bronze });
  cpSync(p.path('landing'), loaded.path('landing'), { recursive: true });
  const run = await loaded.load();
  const rowsOf = (name) =>
    loaded.values(`select * exclude (_source_file, _run_id, _seq) from bronze."${name}"`);
  const tables = await Promise.all(entities.map(async ({ name }) => [name, await rowsOf(name)]));
  const notes = Object.fromEntries(entities.map(({ name, notes }) => [name, notes.join(' ')]));
  return { bronze, skipped, run, notes, tables: Object.fromEntries(tables) };
}

test('what it writes loads every data line of its sample, as that line means it', async () => {
  const cases = {
    'pandas.csv': [
      ',name,share\n0,ann,0.5\n1,bob,0.25\n2,cy,0.1',
      [
        [0, 'ann', 0.5],
        [1, 'bob', 0.25],
        [2, 'cy', 0.1],
      ],
    ],
    'series.csv': [
      ',0\n0,5\n1,6',
      [
        [0, 5],
        [1, 6],
      ],
    ],
    'twice.csv': ['id,name,name\n1,a,b', [[1, 'a', 'b']]],
    'headless.csv': [
      '2026-01-02,Tea,3.50\n2026-01-03,Cake,4.00',
      [
        ['2026-01-02', 'Tea', 3.5],
        ['2026-01-03', 'Cake', 4],
      ],
    ],
    'german.csv': [
      'a;1,5\nb;2,5',
      [
        ['a', 1.5],
        ['b', 2.5],
      ],
    ],
    'years.csv': [
      'country,2019,2020\nDE,5,6\nFR,7,8',
      [
        ['DE', 5, 6],
        ['FR', 7, 8],
      ],
    ],
    'titled.csv': ['Report,,\nMade by,Finance,\n,,\nid,name,n\n1,a,2', [[1, 'a', 2]]],
    'sparse.csv': [
      'id,a,b,c\n1,,,\n2,x,y,z',
      [
        [1, null, null, null],
        [2, 'x', 'y', 'z'],
      ],
    ],
    'total.csv': [
      'id,amount\n1,10\n2,20\nTotal,30',
      [
        [1, 10],
        [2, 20],
      ],
    ],
    'labelled.csv': [
      'name,amount\nann,10\nbob,20\nTotal,30',
      [
        ['ann', 10],
        ['bob', 20],
      ],
    ],
    'born.csv': ['born\n23/04/55\n14/11/87', [['14/11/87'], ['23/04/55']]],
    'codes.csv': ['code\n1E5\n2E3', [['1E5'], ['2E3']]],
    'prices.csv': ['price\n$5.00\n€5.00', [['$5.00'], ['€5.00']]],
    'missing.csv': [
      'n,country\n1,NA\nNA,DE',
      [
        [1, 'NA'],
        [null, 'DE'],
      ],
    ],
    'order.json': ['{"order_id":7,"total":30,"lines":[{"sku":"a"}]}', [[7, 30, '[{"sku":"a"}]']]],
    'reply.json': ['{"status":"ok","data":[{"id":1,"status":"paid"}]}', [[1, 'paid']]],
    'clicks/2026/01/clicks-1-2026-01-01-00-00-00-ab': [gzipSync('{"id":1}{"id":2}'), [[1], [2]]],
    'sales/region=eu/part-0.csv': ['id\n1', [[1, 'eu']]],
    'typed.parquet': [
      await parquet(
        "select 'nan'::double as x, '2026-01-01 00:00:00.123456789'::timestamp_ns as fine, '2026-01-01'::timestamp_ns as coarse, encode('Zoë') as name, [1] as list",
      ),
      [['NaN', '2026-01-01 00:00:00.123456789', '2026-01-01T00:00:00.000Z', 'Zoë', [1]]],
    ],
  };
  const { tables, notes, run } = await started(
    Object.fromEntries(Object.entries(cases).map(([name, [content]]) => [name, content])),
  );
  expect(tables).toEqual(
    Object.fromEntries(
      Object.entries(cases).map(([name, [, rows]]) => [name.split(/[./]/)[0], rows]),
    ),
  );
  expect(run.totals.rowsQuarantined).toBe(2);
  expect(notes).toMatchObject({
    pandas: 'Its header is line 1: ", name, share". Renamed a blank heading to column_1.',
    twice: expect.stringContaining('Renamed "name" to name_2'),
    titled: expect.stringMatching(/header is line 4.*passes over 2 lines/),
    headless: expect.stringContaining('no header'),
    total: expect.stringContaining('"Total" looks like a total'),
    reply: expect.stringContaining('not loaded: status'),
  });
});

test('it tells a header from a row, and one separator from another, or asks', async () => {
  const cases = {
    'missing.csv': ['ann,NA\nbob,5', 'column_1 column_2', 2],
    'born.csv': ['ann,1990,2020\nbob,1985,2011', 'column_1 column_2 column_3', 2],
    'mails.csv': ['ann@x.org,Ann\nbob@y.co.uk,Bob', 'column_1 column_2', 2],
    'lone.csv': ['1,ann,2026-01-01', 'column_1 column_2 column_3', 1],
    'tags.csv': ['1,a|b\n2,c|d', 'column_1 column_2', 2],
    'agents.csv': ['1,X11; Linux\n2,Win; x64', 'column_1 column_2', 2],
    'hive.csv': ['id\x01name\n1\x01ann', 'id name', 1],
    'census.csv': ['land,1990,2000,2005\nDE,5,6,7', 'land col_1990 col_2000 col_2005', 1],
    'year.csv': ['land,2020\nDE,5.5', 'land col_2020', 1],
    'array.csv': ['0,1,2\n5.5,1,3', 'col_0 col_1 col_2', 1],
    'comment.csv': ['# made by x, on y\nid,n\n1,2', 'id n', 1],
    'pairs.csv': ['Made by,ann\nOn,2026-01-01\n\nid,n\n1,2', 'id n', 1],
    'short.csv': ['name,city,\nann,Rome,IT\nbob,Oslo,NO', 'name city column_3', 2],
    'decimals.csv': ['price\n1,5\n2,75', 'price', 2],
    'noted.csv': ['name,n\na,2\nb,4\nTotal (2 rows),6\nSource: ONS,', 'name n', 3],
    'order.json': ['{"order_id":7,"items":[{"sku":"a"},{"sku":"b"}]}', 'order_id items', 1],
  };
  const unsure = { 'unsure.csv': '1,ann,unknown\n2,bob,30' };
  const { bronze, tables, skipped } = await started({
    ...Object.fromEntries(Object.entries(cases).map(([name, [content]]) => [name, content])),
    ...unsure,
  });
  const found = Object.keys(cases).map((file) => {
    const [name] = file.split('.');
    return [file, Object.keys(bronze[name].columns).join(' '), tables[name].length];
  });
  expect(found).toEqual(Object.entries(cases).map(([file, [, ...rest]]) => [file, ...rest]));
  expect(skipped.map(({ reason }) => reason)).toEqual([
    expect.stringContaining('could be a header or a row. Pass --header or --no-header'),
  ]);
  expect((await started(unsure, { header: false })).tables.unsure).toHaveLength(2);
});

test('a value far down a file decides its type too', async () => {
  const lines = range(12_000).map((n) => `${n},${n},${n},${n}`);
  const { bronze, run } = await started({
    'late.csv': ['a,b,c,d', ...lines, '1.5,NA,007,x'].join('\n'),
  });
  expect(bronze.late.columns).toEqual({
    a: 'decimal(18,2)',
    b: { type: 'bigint', nullValues: ['NA'] },
    c: 'string',
    d: 'string',
  });
  expect(run.totals.rowsQuarantined).toBe(0);
});

test('each sheet and each kind of member is an entity', async () => {
  const { tables } = await started({
    'book.xlsx': await xlsx({
      Orders: [['Title'], ['id', 'day'], [1, styled(46024, STYLE.date)]],
      People: [['name'], ['ann']],
    }),
    'one.zip': await zip({ 'a.csv': 'id\n1', 'b.csv': 'id\n2', 'README.txt': 'About' }),
    'two.zip': await zip({ 'cats.csv': 'cat\nTom', 'dogs.json': '[{"dog":"Rex"}]' }),
  });
  expect(tables).toEqual({
    book_orders: [[1, '2026-01-02']],
    book_people: [['ann']],
    one: [[1], [2]],
    two_cats: [['Tom']],
    two_dogs: [['Rex']],
  });
});

test('files with one name in different folders are all loaded', async () => {
  const { tables } = await started({ 'jan/data.csv': 'id\n1', 'feb/data.csv': 'id\n2' });
  expect(tables).toEqual({ data: [[1], [2]] });
});

test('a bad file is left out with its cause, and does not stop the others', async () => {
  const given = {
    'arrays.json': '[[1,"a"]]',
    'empty.csv': '',
    'good-1.csv': 'id,note\n1,a',
    'good-2.csv': 'id,note\n2,"open',
    'latin.csv': Buffer.from('name\nZoë', 'latin1'),
    'quotes.tsv': 'id\tnote\n1\t"Best ever\n2\tplain\n3\tbolt 7"',
  };
  const { tables, skipped } = await started(given);
  expect(tables).toEqual({ good: [[1, 'a']] });
  expect(skipped.map(({ reason }) => reason).sort()).toEqual([
    expect.stringContaining('its records are arrays'),
    expect.stringContaining('empty.csv has no rows'),
    expect.stringContaining('line 2 has an unclosed quote'),
    expect.stringContaining('pass --encoding'),
    expect.stringContaining('pass --no-quote'),
  ]);
  expect((await started({ 'q.tsv': given['quotes.tsv'] }, { quote: false })).tables.q).toHaveLength(
    3,
  );
  await expect(started({ 'latin.csv': given['latin.csv'] })).rejects.toThrow('--encoding');
});

test("the tutorial's data goes only into a folder that has no data of its own", async () => {
  const folder = temporaryFolder();
  const { entities } = await initProject(folder, [], { tutorial: true });
  expect(entities.map(({ name, rowsRead }) => [name, rowsRead])).toEqual([
    ['customers', 5],
    ['orders', 40],
  ]);
  rmSync(join(folder, 'pipeline.ts'));
  await expect(initProject(folder, [], { tutorial: true })).rejects.toThrow('cannot use landing');
});
