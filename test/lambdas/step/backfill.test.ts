// A backfill gives the rows that a build from scratch would, or takes the long way.
import { describe, expect, test } from 'vitest';
import { replayEntity } from '../../../ops/replay.ts';
import { fail, files, Project, pull, sql } from '../../support/project.ts';

const FEBRUARY = { from: '2026-02-01', to: '2026-02-28' };
const ids = (p: Project, table = 'bronze.a') => p.column(`select id from ${table}`);
const timed = (type: string, options = {}) => ({
  bronze: { a: files({ id: 'bigint', t: type }, { timeColumn: 't', threshold: 0, ...options }) },
});

describe('a source with a cursor that gains rows in the range', () => {
  function source(onRange: (rows: number[]) => void) {
    const rows = [1, 2];
    async function* extract({ cursor = 0, from }) {
      if (from) onRange(rows);
      const page = rows.filter((id) => id > cursor);
      if (page.length > 0)
        yield { rows: page.map((id) => ({ id, t: '2026-02-10' })), cursor: page.at(-1) };
    }
    const entity = pull(fail, { columns: { id: 'bigint', t: 'date' }, timeColumn: 't', extract });
    return { rows, p: new Project({ bronze: { a: entity } }) };
  }

  test('between a failure and the resume gives each once', async () => {
    let down = true;
    const { p, rows } = source(() => down && fail());
    await p.load();
    expect((await p.run(FEBRUARY)).status).toBe('failed');
    rows.push(3);
    down = false;
    for (const options of [{ resume: 'last' }, {}]) {
      await p.load(options);
      expect(await ids(p)).toEqual([1, 2, 3]);
    }
  });

  test('before it has given any cursor gives each once', async () => {
    const { p, rows } = source(() => {});
    const later = rows.splice(0);
    await p.load();
    rows.push(...later);
    await p.load(FEBRUARY);
    await p.load();
    expect(await ids(p)).toEqual([1, 2]);
  });

  test('all the time fails the backfill, and leaves the table', async () => {
    const { p } = source((rows) => rows.push(rows.length + 1));
    await p.load();
    expect((await p.run(FEBRUARY)).of('bronze:a').error.message).toContain('read 3 times');
    expect(await ids(p)).toEqual([1, 2]);
  });
});

describe('after a change in how the time is read', () => {
  test('a held row that now has a time in the range enters once', async () => {
    const p = new Project(timed('date')).land({
      'old.csv': 'id,t\n0,2026-01-05',
      'a.csv': 'id,t\n1,2026-02-05\n2,01/02/2026',
    });
    await p.load();
    // No stored row moves, so the archived file is not needed.
    p.remove('landing/old.csv');
    await p.define(timed('date', { dateFormat: 'DD/MM/YYYY' })).load(FEBRUARY);
    expect((await replayEntity(p.deployment, 'a', { log: () => {} })).released).toBe(0);
    expect(await ids(p)).toEqual([0, 1, 2]);
  });

  test('a stored row whose time can no longer be read goes to the quarantine', async () => {
    const p = new Project(timed('date')).land({ 'a.csv': 'id,t\n1,13/02/2026\n2,2026-02-05' });
    await p.load();
    await p.define(timed('date', { dateFormat: 'MM/DD/YYYY' })).load(FEBRUARY);
    expect([await ids(p), await ids(p, 'quarantine.bronze_a')]).toEqual([[2], ['1']]);
  });

  const AROUND_FEBRUARY = 'id,t\n1,2026-01-31 22:00\n2,2026-02-10 12:00\n3,2026-02-28 22:00';
  const NEW_YORK = timed('timestamp', { timeZone: 'America/New_York' });

  test('a time zone rebuilds the table, even once it has been set back', async () => {
    const p = new Project(timed('timestamp')).land({ 'a.csv': AROUND_FEBRUARY });
    await p.load();
    await p.define(NEW_YORK).load(FEBRUARY);
    expect(await p.values('select id, day(t) from bronze.a')).toEqual([
      [1, 1],
      [2, 10],
      [3, 1],
    ]);

    await p.define(timed('timestamp')).land({ 'b.csv': 'id,t\n4,2026-01-31 22:00' }).load();
    await p.define(NEW_YORK).load(FEBRUARY);
    expect(await ids(p)).toEqual([1, 2, 3, 4]);
  });

  test('that rebuild is refused while any file is gone', async () => {
    const p = new Project(timed('timestamp')).land({
      'a.csv': AROUND_FEBRUARY,
      'b.csv': 'id,t\n4,2025-01-01 00:00',
    });
    await p.load();
    p.remove('landing/b.csv');
    expect((await p.define(NEW_YORK).run(FEBRUARY)).of('bronze:a').error.message).toMatch(
      /read differently.*b\.csv.*--force/,
    );
  });

  test("a query's new expression for the time rebuilds it, and one for another column does not", async () => {
    const pipeline = (id, shift) => ({
      ...timed('date'),
      silver: {
        b: sql(
          `with c as (select id, t + ${shift} as later from bronze.a) select ${id} as id, later as day from c`,
          {
            incremental: 'bronze.a',
            write: { mode: 'append' },
            timeColumn: 'day',
          },
        ),
      },
    });
    const p = new Project(pipeline('id', 0)).land({ 'a.csv': 'id,t\n1,2026-01-31\n2,2026-02-28' });
    await p.load();
    await p.define(pipeline('id * 10', 0)).load({ ...FEBRUARY, select: ['b'] });
    expect(await ids(p, 'silver.b')).toEqual([1, 20]);
    await p.define(pipeline('id * 10', 1)).load({ ...FEBRUARY, select: ['b'] });
    expect(await ids(p, 'silver.b')).toEqual([10, 20]);
  });
});

test('a dependant of scd2 follows the versions that a backfill changes outside its range', async () => {
  const pipeline = (rules) => ({
    bronze: {
      a: files(
        { id: 'bigint', t: 'date', tier: 'string' },
        { timeColumn: 't', write: { mode: 'scd2', key: 'id', orderBy: 't' }, rules, threshold: 0 },
      ),
    },
    silver: {
      b: sql('from bronze.a', {
        incremental: 'bronze.a',
        timeColumn: 't',
        write: { mode: 'merge', key: ['id', 'valid_from'] },
      }),
    },
  });
  const p = new Project(pipeline('unchecked'));
  await p
    .land({ 'a.csv': 'id,t,tier\n1,2026-01-10,gold\n1,2026-02-10,oops\n1,2026-03-10,gold' })
    .load();
  await p.define(pipeline({ r: "tier <> 'oops'" })).load(FEBRUARY);
  for (const table of ['bronze.a', 'silver.b'])
    expect(await p.values(`select tier, valid_from, is_current from ${table}`)).toEqual([
      ['gold', '2026-01-10', true],
    ]);
});

test('a merge with no orderBy keeps the order in which its files arrived', async () => {
  const pipeline = (rules) => ({
    bronze: {
      a: files(
        { id: 'bigint', t: 'date', v: 'string' },
        { timeColumn: 't', write: { mode: 'merge', key: 'id' }, rules, threshold: 0 },
      ),
    },
  });
  const values = () => p.column('select id || v from bronze.a');
  const p = new Project(pipeline('unchecked'));
  await p.land({ 'z.csv': 'id,t,v\n1,2026-01-10,first\n2,2026-02-01,first' }).load();
  await p.land({ 'a.csv': 'id,t,v\n2,2026-02-02,last' }).load();
  await p.load(FEBRUARY);
  expect([await values(), p.log.includes('rebuilding')]).toEqual([['1first', '2last'], false]);

  await p.land({ 'm.csv': 'id,t,v\n1,2026-02-10,oops' }).load();
  await p.define(pipeline({ r: "v <> 'oops'" })).load(FEBRUARY);
  expect(await values()).toEqual(['1first', '2last']);
  await replayEntity(p.define(pipeline('unchecked')).deployment, 'a', { log: () => {} });
  expect(await values()).toEqual(['1oops', '2last']);
});

test('a file that is archived half-way through is not recorded as loaded', async () => {
  const pipeline = (threshold) => timed('date', { rules: { r: 'id <> 2' }, threshold });
  const p = new Project(pipeline(100)).land({ 'a.csv': 'id,t\n1,2026-02-01' });
  await p.load();
  const late = { 'b.csv': 'id,t\n2,2026-02-02\n3,2026-02-03\n4,2026-03-01' };
  expect((await p.land(late).run(FEBRUARY)).status).toBe('failed');
  p.remove('landing/b.csv');
  await p.define(pipeline(0)).load({ resume: 'last' });
  await p.land(late).load();
  expect(await ids(p)).toEqual([1, 3, 4]);
});

describe('a merge whose key has rows on both sides of the range', () => {
  const COLUMNS = { id: 'bigint', t: 'date', v: 'string', rev: 'integer' };
  const OPTIONS = {
    timeColumn: 't',
    write: { mode: 'merge', key: 'id', orderBy: 'rev' },
    threshold: 0,
  };
  const STRICT = { rules: { r: "v <> 'oops'" } };
  const values = async (p: Project) => [
    await p.column('select v from bronze.a'),
    await p.column('select v from quarantine.bronze_a'),
  ];

  test('leaves a held row outside the range where it is', async () => {
    const p = new Project({ bronze: { a: files(COLUMNS, { ...OPTIONS, ...STRICT }) } });
    await p.land({ 'a.csv': 'id,t,v,rev\n1,2026-01-10,oops,2\n1,2026-02-10,fine,1' }).load();
    await p.define({ bronze: { a: files(COLUMNS, OPTIONS) } }).load(FEBRUARY);
    expect(await values(p)).toEqual([['fine'], ['oops']]);
  });

  test('gets its older row back from an extractor that gives only the range', async () => {
    const rows = [
      { id: 1, t: '2026-01-10', v: 'fine', rev: 1 },
      { id: 1, t: '2026-02-10', v: 'oops', rev: 2 },
    ];
    const extract = ({ cursor, from }) =>
      cursor ? [] : [{ rows: rows.slice(from ? 1 : 0), cursor: 1 }];
    const pipeline = (more) => ({
      bronze: { a: pull(fail, { columns: COLUMNS, extract, ...OPTIONS, ...more }) },
    });
    const p = new Project(pipeline({}));
    await p.load();
    await p.define(pipeline(STRICT)).load(FEBRUARY);
    expect(await values(p)).toEqual([['fine'], ['oops']]);
  });
});

test('a backfill that must rebuild does not trust an extractor to have its past', async () => {
  const rows = [
    { id: 1, t: '2026-01-10 12:00' },
    { id: 2, t: '2026-02-10 12:00' },
  ];
  const extract = ({ cursor }) => (cursor ? [] : [{ rows, cursor: 1 }]);
  const pipeline = (more) => ({
    bronze: {
      a: pull(fail, {
        columns: { id: 'bigint', t: 'timestamp' },
        timeColumn: 't',
        extract,
        ...more,
      }),
    },
  });
  const p = new Project(pipeline({}));
  await p.load();
  await p.define(pipeline({ timeZone: 'Asia/Tokyo' })).load(FEBRUARY);
  rows.shift();
  const run = await p.define(pipeline({ timeZone: 'Europe/Oslo' })).run(FEBRUARY);
  expect(run.of('bronze:a').error.message).toMatch(/lose 1 row.*--force/);
});

test('an extractor that reads the range and gives the present loses nothing', async () => {
  let t = '2026-02-10';
  const extract = (context) => ({ ...context }) && [[{ id: 1, t }]];
  const p = new Project({
    bronze: { a: pull(fail, { columns: { id: 'bigint', t: 'date' }, timeColumn: 't', extract }) },
  });
  await p.load();
  t = '2026-03-10';
  expect((await p.run(FEBRUARY)).of('bronze:a').error.message).toMatch(/lose 1 row.*--force/);
});

test('an incremental merge with no orderBy keeps the row that had won, on either side of the range', async () => {
  const p = new Project({
    ...timed('date'),
    silver: {
      b: sql('select id, t from bronze.a', {
        incremental: 'bronze.a',
        timeColumn: 't',
        write: { mode: 'merge', key: 'id' },
      }),
    },
  });
  await p.land({ '1.csv': 'id,t\n1,2026-01-01\n2,2026-02-01' }).load();
  await p.land({ '2.csv': 'id,t\n1,2026-02-02\n2,2026-03-02' }).load();
  await p.load(FEBRUARY);
  expect(await p.column('select t from silver.b')).toEqual(['2026-02-02', '2026-03-02']);
});

test('a table that does not know how its times were read compares them', async () => {
  const p = new Project(timed('timestamp')).land({
    'old.csv': 'id,t\n0,2025-01-01 00:00',
    'a.csv': 'id,t\n1,2026-01-31 22:00',
  });
  await p.load();
  const table = await p.table('bronze:a');
  await table.commit({
    operation: 'AS IN FORMAT 1',
    publish: { ...table.content, timeReadings: undefined },
  });
  p.remove('landing/old.csv');
  await p.define(timed('timestamp', { rules: { r: 'id >= 0' } })).load(FEBRUARY);
  const run = await p.define(timed('timestamp', { timeZone: 'America/New_York' })).run(FEBRUARY);
  expect(run.of('bronze:a').error.message).toMatch(/read differently.*old\.csv/);
});

test('a dependant that is behind its keyed input drops the key whose unread update a backfill takes back', async () => {
  const write = { mode: 'merge', key: 'id', orderBy: 'rev' };
  const pipeline = (rules) => ({
    bronze: {
      a: files(
        { id: 'bigint', t: 'date', rev: 'bigint' },
        { timeColumn: 't', threshold: 0, write, rules },
      ),
    },
    silver: {
      b: sql('select id, t, rev from bronze.a', {
        incremental: 'bronze.a',
        timeColumn: 't',
        write,
      }),
    },
  });
  const p = new Project(pipeline('unchecked'));
  await p.land({ 'a.csv': 'id,t,rev\n1,2026-01-05,1\n2,2026-01-06,1' }).load();
  await p.land({ 'b.csv': 'id,t,rev\n1,2026-02-05,2' }).load({ select: ['a'] });
  await p.define(pipeline({ not_first: 'id > 1' })).load(FEBRUARY);
  expect(await ids(p)).toEqual([2]);
  expect(await ids(p, 'silver.b')).toEqual([2]);
});
