import { tmpdir } from 'node:os';
import { afterAll, expect, test } from 'vitest';
import { rangeOf } from '../../../lambdas/sql/bounds.ts';
import { Database } from '../../../lambdas/sql/database.ts';
import { prune } from '../../../lambdas/sql/prune.ts';

const db = new Database({ folder: tmpdir() });
afterAll(() => db.close());

const COLUMNS = Object.entries({
  id: 'long',
  name: 'string',
  At: 'timestamp',
  day: 'date',
  price: 'decimal(9,2)',
}).map(([name, type]) => ({ name, type }));
/** The bounds are JSON text, so that a number may be longer than a double holds. */
const file = (path: string, column: string, min: string, max: string) => ({
  path,
  partitionValues: {},
  stats: `{"minValues":{"${column}":${min}},"maxValues":{"${column}":${max}}}`,
});
const kept = async (files, ...filters) =>
  (await prune(db, COLUMNS, files, filters)).map(({ path }) => path);
const keys = (column: string, ...values: string[]) => ({
  key: [column],
  in: `(from (values ${values.map((value) => `(${value})`)}) as given(${column}))`,
});

test('a range keeps the files that reach it, at its very ends too', async () => {
  const files = [
    file('low', 'id', '1', '9'),
    file('mid', 'id', '10', '19'),
    file('high', 'id', '20', '29'),
  ];
  expect(await kept(files, { column: 'id', min: 9, max: 10 })).toEqual(['low', 'mid']);
  expect(await kept(files, { column: 'id', min: 10 }, { column: 'ID', max: 19 })).toEqual(['mid']);
  expect(await kept(files, keys('id', '5', '25', '99'))).toEqual(['low', 'high']);
});

test('whatever is unknown or inexact keeps the file', async () => {
  const files = [
    { path: 'no statistics', partitionValues: {} },
    { path: 'unreadable statistics', partitionValues: {}, stats: '' },
    { path: 'null sections', partitionValues: {}, stats: '{"minValues":null}' },
    file('another column', 'name', '"a"', '"b"'),
    file('null bounds', 'id', 'null', 'null'),
    file('unreadable', 'id', '"x"', '"y"'),
  ];
  for (const filter of [{ column: 'id', min: 5, max: 5 }, keys('id', '5')])
    expect(await kept(files, filter)).toHaveLength(files.length);

  const priced = [file('a', 'price', '1.5', '2.5')];
  for (const filter of [
    { column: 'price', min: 2.5000000001 },
    keys('price', '7'),
    { column: 'gone', min: 7 },
  ])
    expect(await kept(priced, filter)).toEqual(['a']);
  expect(await kept([file('a', 'id', '1', '2')], keys('id', 'null::bigint'))).toEqual(['a']);
});

test('keys are compared exactly, as long integers and as text', async () => {
  const long = [
    file('odd', 'id', '9007199254740993', '9007199254740993'),
    file('even', 'id', '9007199254740992', '9007199254740992'),
  ];
  expect(await kept(long, keys('id', '9007199254740993'))).toEqual(['odd']);
  const texts = [file('a', 'name', '"a"', `"o'k"`), file('z', 'name', '"z"', '"東"')];
  expect(await kept(texts, keys('name', "'é'"))).toEqual(['z']);
});

test('a timestamp may lie up to a millisecond past its bound', async () => {
  const files = [file('a', 'At', '"2026-01-01T00:00:00.000Z"', '"2026-01-01T00:00:01.000Z"')];
  const at = (time: string) => keys('"at"', `timestamptz '2026-01-01 00:00:${time}Z'`);
  const keyed = (time: string) => ({ ...at(time), key: ['at'] });
  expect([await kept(files, keyed('01.0009')), await kept(files, keyed('01.002'))]).toEqual([
    ['a'],
    [],
  ]);
  expect(rangeOf(files[0], COLUMNS, 'at').max).toBe(Date.parse('2026-01-01T00:00:01.001Z'));
});

test("a partition's value stands in for statistics", async () => {
  const files = ['2026-01-01', '2026-01-02', null].map((day) => ({
    path: String(day),
    partitionValues: { day },
  }));
  expect(await kept(files, { column: 'day', min: Date.parse('2026-01-02') })).toEqual([
    '2026-01-02',
  ]);
  expect(await kept(files, { column: 'day', isNull: true })).toEqual(['null']);
  expect(await kept(files, keys('day', "date '2026-01-02'"))).toEqual(['2026-01-02', 'null']);
});

test("a string's upper bound that another tool has cut short keeps the file", async () => {
  const cut = 'a'.repeat(32);
  const files = [file('long', 'name', `"${cut}"`, `"${cut}"`)];
  expect(await kept(files, { column: 'name', min: `${cut}z` })).toEqual(['long']);
  expect(await kept(files, keys('name', `'${cut}z'`))).toEqual(['long']);
  expect(await kept(files, { column: 'name', min: 'b' })).toEqual([]);
});
