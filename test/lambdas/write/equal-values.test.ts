import { expect, test } from 'vitest';
import { files, Project, sql } from '../../support/project.ts';

const COLUMNS = { id: 'bigint', t: 'integer', doc: 'json' };
const line = (t: number, doc: string) => `{"id":1,"t":${t},"doc":${doc}}`;

test('JSON is the same whatever the order of its keys, and differs by any digit', async () => {
  const p = new Project({
    bronze: {
      history: files(COLUMNS, { write: { mode: 'scd2', key: 'id', orderBy: 't' } }),
      latest: files(COLUMNS, { write: { mode: 'merge', key: 'id', orderBy: 't' } }),
    },
  });
  await p.land({ '1.jsonl': line(1, '{"a":1,"b":{"x":1,"y":2}}') }).load();
  const reordered = '{"b":{"y":2,"x":1},"a":1}';
  const run = await p.land({ '2.jsonl': line(1, reordered), '3.jsonl': line(2, reordered) }).load();
  expect(run.of('bronze:history')).toMatchObject({ rowsWritten: 0, rowsUnchanged: 2 });

  const long = (digit: number) => `{"a":0.1000000000000000000${digit}}`;
  await p.land({ '4.jsonl': line(2, '{"a":1,"b":{"x":1,"y":2}}') }).load();
  await p.land({ '5.jsonl': `${line(3, long(1))}\n${line(4, long(2))}` }).load();
  expect(await p.column('select valid_from from bronze.history')).toEqual([1, 3, 4]);
});

test('so is a map, at any depth', async () => {
  const maps = "[map {'a': 1, 'b': 2}, map {'b': 2, 'a': 1}, map {'a': 2, 'b': 1}]";
  const query = `select 1 as id, t, ${maps}[t] as m, {'inner': [${maps}[t]]} as s from range(1, 4) as times(t)`;
  const p = new Project({
    silver: { a: sql(query, { write: { mode: 'scd2', key: 'id', orderBy: 't' } }) },
  });
  await p.load();
  expect(await p.column('select valid_from from silver.a')).toEqual([1, 3]);
});
