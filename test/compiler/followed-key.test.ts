import { expect, test } from 'vitest';
import { adviceFor } from '../../compiler/advice.ts';
import { compile } from '../../compiler/compile.ts';
import { files, sql } from '../support/project.ts';

const COLUMNS = { id: 'bigint', shop: 'bigint', v: 'string' };
const MERGE = { mode: 'merge', key: 'id' };

function planOf(query: string, options = {}, inputWrite: object = MERGE) {
  return compile({
    name: 'test',
    bronze: { a: files(COLUMNS, { write: inputWrite }), d: files(COLUMNS) },
    silver: { b: sql(query, { incremental: 'bronze.a', write: MERGE, ...options }) },
  });
}

async function followedKey(...declaration: Parameters<typeof planOf>) {
  return (await planOf(...declaration)).entities.at(-1).source.followedKey;
}

test.each([
  'from bronze.a',
  "select ID, upper(v) as v from bronze.a where v <> 'x' order by v",
  'select distinct bronze.a.id, v from bronze.a',
  'select * exclude (v) replace (shop + 1 as shop) from bronze.a',
  'select * exclude (id), id from bronze.a',
  'select k as id from (select id as k from bronze.a)',
  'with x as (from bronze.a), y as (select x.* from x) from y',
  'select id, d.v from bronze.a left join bronze.d using (id)',
  'select o.*, d.v as w from bronze.d join bronze.a as o on o.shop = d.id',
  'select id, unnest([1, 2]) as n from bronze.a',
  'select id, (select max(id) from bronze.d) as top from bronze.a',
])('`%s` hands its key on', async (query) => {
  expect(await followedKey(query)).toEqual(['id']);
});

test.each([
  'select id + 1 as id from bronze.a',
  'select id::integer as id from bronze.a',
  'select shop as id from bronze.a',
  'select * replace (shop as id) from bronze.a',
  'select * rename (id as shop, shop as id) from bronze.a',
  'from bronze.a as t(shop, id)',
  'with x(shop, id) as (from bronze.a) from x',
  'select s.id from (select { id: shop } as s from bronze.a)',
  'select id from (select unnest({ id: shop }), id from bronze.a)',
  'select id from (select d.*, a.* from bronze.a join bronze.d using (shop))',
  'select * exclude (a.id, d.v) from bronze.a join bronze.d using (shop)',
  'select d.id from bronze.a join bronze.d using (shop)',
  'select id from (select shop from bronze.a) join bronze.d using (shop)',
  'select a.id from bronze.d left join bronze.a using (shop)',
  'select id from bronze.a full join bronze.d using (id)',
  'select a.id from bronze.a positional join bronze.d',
  'select x.id from bronze.a as x join bronze.a as y on x.shop = y.id',
  'with x as (from bronze.a) from x where shop in (select id from x)',
  'select id, count(*) as n from bronze.a group by all',
  'select id, rank() over (order by v) as n from bronze.a',
  'from bronze.a qualify row_number() over (partition by shop) = 1',
  'select distinct on (shop) * from bronze.a',
  'from (from bronze.a limit 5)',
  'from bronze.a using sample 5',
  'from bronze.a union all from bronze.d',
])('`%s` is not proved to', async (query) => {
  expect(await followedKey(query)).toBeUndefined();
});

test('the keys must be the same columns, in any order and under any names', async () => {
  const both = { mode: 'merge', key: ['shop', 'id'] };
  const renamed = { write: { mode: 'merge', key: ['n', 'shop'] } };
  expect(await followedKey('select id as n, shop from bronze.a', renamed, both)).toEqual([
    'id',
    'shop',
  ]);
  expect(await followedKey('from bronze.a', {}, both)).toBeUndefined();
  expect(await followedKey('from bronze.a', { write: both })).toBeUndefined();
});

test('both tables must be merges, and DuckDB must run the query', async () => {
  const scd2 = { mode: 'scd2', key: 'id', orderBy: 'shop' };
  const onSpark = { engine: 'spark', reads: ['bronze.a'] };
  expect(await followedKey('from bronze.a', {}, scd2)).toBeUndefined();
  expect(await followedKey('from bronze.a', {}, { mode: 'append' })).toBeUndefined();
  expect(await followedKey('from bronze.a', { write: scd2 })).toBeUndefined();
  expect(await followedKey('select * from bronze.a', onSpark)).toBeUndefined();
});

test('a filter is warned of only where the key is not followed', async () => {
  const adviceOn = async (id: string) =>
    adviceFor(await planOf(`select ${id} as id from bronze.a where v = 'open'`));
  expect(await adviceOn('id')).toEqual([]);
  expect(await adviceOn('id + 1')).toEqual([
    expect.stringMatching(/stops matching the where.*Remove `incremental:`/),
  ]);
});
