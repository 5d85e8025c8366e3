// The recipes of docs/aws-files.md, read from that page.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { packageFile } from '../../../pipeline/package-file.ts';
import { parquet } from '../../support/file-makers.ts';
import { Project } from '../../support/project.ts';

function recipe(name: string) {
  const page = readFileSync(packageFile('docs/aws-files.md'), 'utf8');
  const [, entity] = new RegExp(`const ${name} = defineBronze\\((.*?)\\);\n\`\`\``, 's').exec(page);
  return new Project({ bronze: { [name]: new Function(`return ${entity}`)() } });
}

test('Firehose', async () => {
  const records =
    '{"id":"a","page":"/","at":1767225600000}{"id":"b","page":"/cart","at":1767225601500}';
  const p = recipe('clicks');
  await p
    .land({ 'clicks/2026/01/01/00/clicks-1-2026-01-01-00-00-05-1f0c': gzipSync(records) })
    .load();
  await p.land({ 'clicks/2026/01/01/00/clicks-1-2026-01-01-00-01-05-77ab': records }).load();
  expect(await p.values('select id, page, "at" from bronze.clicks')).toEqual([
    ['a', '/', '2026-01-01T00:00:00.000Z'],
    ['b', '/cart', '2026-01-01T00:00:01.500Z'],
  ]);
});

test('DMS, in steps and from scratch', async () => {
  const p = recipe('orders');
  const land = (name, content) => p.land({ [`dms/shop/orders/${name}`]: content }).load();
  const at = '2026-01-02 09:00:00.000000';
  await land(
    'LOAD00000001.csv',
    [1, 2, 3].map((id) => `I,2026-01-01 00:00:00.000000,${id},new\n`).join(''),
  );
  await land(
    '20260102-090001000.csv',
    `U,${at},1,paid\nU,${at},1,sent\nU,${at},2,paid\nD,${at},2,paid\nU,${at},3,paid\n`,
  );
  await land(
    '20260102-090002000.parquet',
    await parquet(
      `select 'U' as "Op", '${at}' as changed_at, 3 as id, unnest(['sent', 'back']) as status`,
    ),
  );
  const orders = () => p.values('select id, status from bronze.orders');
  const expected = [
    [1, 'sent'],
    [3, 'back'],
  ];
  expect(await orders()).toEqual(expected);
  await p.load({ mode: 'full-refresh' });
  expect(await orders()).toEqual(expected);
});

test('a DynamoDB export', async () => {
  const p = recipe('customers');
  const land = (day, ...items) => {
    const folder = `customers/${day}/AWSDynamoDB/01767225600000-a1b2c3d4`;
    const parts = [...items.map((Item) => `${JSON.stringify({ Item })}\n`), ''];
    return p
      .land({ [`${folder}/manifest-files.json`]: '{"itemCount":1}', [`${folder}/_started`]: '' })
      .land(
        Object.fromEntries(
          parts.map((lines, n) => [`${folder}/data/${n}.json.gz`, gzipSync(lines)]),
        ),
      )
      .load();
  };
  await land('2026-01-01', { pk: { S: 'c#0' } });
  const run = await land(
    '2026-01-02',
    { pk: { S: 'c#1' }, points: { N: '12' } },
    { pk: { S: 'c#2' }, points: { NULL: true }, tags: { SS: ['a'] } },
  );
  expect(run.of('bronze:customers').warnings).toEqual([]);
  expect(await p.values('select pk, points, tags from bronze.customers')).toEqual([
    ['c#1', 12, null],
    ['c#2', null, ['a']],
  ]);
});

test('a dependant orders by the _row that rowNumbers stores for it', async () => {
  const p = new Project({
    bronze: {
      log: {
        files: '*',
        header: false,
        rowNumbers: true,
        columns: { id: 'bigint', status: 'string' },
        rules: 'unchecked',
      },
    },
    silver: {
      orders: {
        sql: 'from bronze.log',
        incremental: 'bronze.log',
        write: { mode: 'merge', key: 'id', orderBy: ['_source_file', '_row'] },
        rules: 'unchecked',
      },
    },
  });
  await p.land({ '1.csv': '1,new\n1,paid\n2,new\n' }).load();
  await p.land({ '2.csv': '2,sent\n2,back\n' }).load();
  expect(await p.column('select status from silver.orders')).toEqual(['back', 'paid']);
});
