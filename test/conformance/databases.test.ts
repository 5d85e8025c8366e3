import { execFileSync } from 'node:child_process';
import { cpSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { describeDatabaseTable } from '../../connectors/database/describe.ts';
import { mysqlTable, postgresTable } from '../../connectors/index.ts';
import { LOAD_CHECK } from '../../pipeline/aws-settings.ts';
import { isPermanent } from '../../pipeline/errors.ts';
import { range, temporaryFolder } from '../support/project.ts';
import { synthesize } from '../support/synthesize.ts';
import { contextOf, drain, midway, projectOf, url, useServer } from './database-harness.ts';
import { Mysql, PASSWORD, Postgres } from './database-servers.mjs';

const POSTGRES = {
  name: 'Postgres',
  Server: Postgres,
  read: postgresTable,
  otherDriver: 'mysql2',
  time: 'timestamptz',
  first: '$1',
  sleep: 'pg_sleep(60)::text',
  sleepers: "select 1 from pg_stat_activity where state = 'active' and wait_event = 'PgSleep'",
  writer: "create function spoil() returns int language sql as 'delete from guarded returning 1'",
  typed: `
    create type mood as enum ('ok', 'sad'); create domain cents as bigint;
    create table typed (id bigint primary key, amount numeric(38,10), ratio float8, yes boolean, born date,
      at timestamptz, updated_at timestamp, doc jsonb, word json, uid uuid, bytes bytea, tags text[],
      counts cents[], moods mood[], times timestamptz[], docs jsonb[], wait interval, price money, _note text);
    insert into typed values (9007199254740993, 1234567890123456789012345678.0123456789, 0.1::float8 + 0.2, true,
      '1990-01-02', '2026-03-29 02:30:00.123456+02', '2026-03-29 02:30:00.000001', '{"n": 12345678901234567890.5}',
      '"[1]"', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '\\x00ff5c', array['a,"b"\\', null, 'NULL', ''],
      array[9007199254740993], '{sad}', array['2026-01-01 00:00:00.000001Z'::timestamptz],
      array['{"a": 1.10}'::jsonb], '1 mon 2 days', 1234.56, E'ünï\\t😀');
    insert into typed (id, ratio, word) values (1, 'NaN', 'null')`,
  expected: {
    id: ['bigint', '9007199254740993', '1'],
    amount: ['decimal(38,10)', '1234567890123456789012345678.0123456789'],
    ratio: ['double', '0.30000000000000004', 'nan'],
    yes: ['boolean', 'true'],
    born: ['date', '1990-01-02'],
    at: ['timestamp', '2026-03-29 00:30:00.123456+00'],
    updated_at: ['timestamp', '2026-03-29 02:30:00.000001+00'],
    doc: ['json', '{"n": 12345678901234567890.5}'],
    word: ['json', '"[1]"', 'null'],
    uid: ['string', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'],
    bytes: ['binary', '\\x00\\xFF\\x5C'],
    tags: ['string[]', `['a,"b"\\\\', NULL, 'NULL', '']`],
    counts: ['bigint[]', '[9007199254740993]'],
    moods: ['string[]', '[sad]'],
    times: ['timestamp[]', "['2026-01-01 00:00:00.000001+00']"],
    docs: ['json', '[{"a":1.10}]'],
    wait: ['string', 'P1M2D'],
    price: ['decimal(22,3)', '1234.560'],
    note: [{ type: 'string', path: '_note' }, 'ünï\t😀'],
  },
};

const MYSQL = {
  name: 'MySQL',
  Server: Mysql,
  read: mysqlTable,
  otherDriver: 'pg',
  time: 'datetime(6)',
  first: '?',
  sleep: 'sleep(60)',
  sleepers: "select 1 from information_schema.processlist where state = 'User sleep'",
  writer:
    'create function spoil() returns int deterministic begin delete from guarded; return 1; end',
  typed: `
    create table typed (id bigint unsigned primary key, amount decimal(38,10), ratio double, small float, yes boolean,
      born date, at timestamp(6) null, updated_at datetime(6), doc json, word json, bytes blob, bits bit(10),
      wait time(6), made year, mood enum('ok', 'sad'), place point, _note text);
    insert into typed values (18446744073709551615, 1234567890123456789012345678.0123456789, 0.1e0 + 0.2e0, 1.2345678,
      true, '1990-01-02', '2026-03-29 00:30:00.123456', '2026-03-29 02:30:00.000001', '{"n": 9007199254740993}',
      '"[1]"', x'00ff5c', b'1000000001', '-838:59:58.000001', 2026, 'sad', point(1, 2), 'ünï\t😀');
    insert into typed (id, ratio, word) values (1, 1e300, 'null')`,
  expected: {
    id: ['decimal(20,0)', '18446744073709551615', '1'],
    amount: ['decimal(38,10)', '1234567890123456789012345678.0123456789'],
    ratio: ['double', '0.30000000000000004', '1e+300'],
    small: ['double', '1.2345678'],
    yes: ['boolean', 'true'],
    born: ['date', '1990-01-02'],
    at: ['timestamp', '2026-03-29 00:30:00.123456+00'],
    updated_at: ['timestamp', '2026-03-29 02:30:00.000001+00'],
    doc: ['json', '{"n": 9007199254740993}'],
    word: ['json', '"[1]"', 'null'],
    bytes: ['binary', '\\x00\\xFF\\x5C'],
    bits: ['bigint', '513'],
    wait: ['string', '-838:59:58.000001'],
    made: ['integer', '2026'],
    mood: ['string', 'sad'],
    place: ['string', 'POINT(1 2)'],
    note: [{ type: 'string', path: '_note' }, 'ünï\t😀'],
  },
};

const COLUMNS = { id: 'bigint', v: 'string', at: 'timestamp' };
const MERGE = { write: { mode: 'merge', key: 'id', orderBy: 'at' } };
const OVERWRITE = { write: { mode: 'overwrite' } };
const NOON = "'2026-01-05 12:00:00.000001'";

describe.each([POSTGRES, MYSQL])('$name', (dialect) => {
  const { read } = dialect;
  const server = useServer(dialect.Server);
  const ids = (p) => p.column('select id from bronze.t');

  /** Its rows have the ids 1 to `count`, and all tie on `at`. */
  function createTable(name: string, count: number, value = "'old'") {
    return server.sql(`create table ${name} (id bigint primary key, v text, at ${dialect.time});
      create index ${name}_at on ${name} (at, id);
      insert into ${name} with recursive n (i) as (select 1 union all select i + 1 from n where i < ${count})
        select i, ${value}, ${NOON} from n`);
  }

  async function failureOf(p) {
    const [{ error, attempts }] = (await p.run()).entities;
    return { ...error, attempts };
  }

  test('a described table loads with every value exact', async () => {
    await server.sql(dialect.typed);
    const { columns, key, cursor } = await describeDatabaseTable({
      url: server.url(),
      table: 'typed',
    });
    const expected = Object.entries(dialect.expected);
    expect(columns).toEqual(Object.fromEntries(expected.map(([name, [type]]) => [name, type])));
    expect([key, cursor]).toEqual([['id'], 'updated_at']);

    const p = projectOf(read({ url, table: 'typed', cursor }), columns, {
      write: { mode: 'merge', key },
    });
    await p.load();
    const rows = await p.query(
      `select ${expected.map(([name]) => `"${name}"::varchar as "${name}"`)} from bronze.t order by t.id desc`,
    );
    expect(rows).toEqual(
      [1, 2].map((row) =>
        Object.fromEntries(expected.map(([name, texts]) => [name, texts[row] ?? null])),
      ),
    );
  });

  test('an append gets each row once, across steps that end inside a tie, and a late row that ties', async () => {
    await createTable('events', 7);
    await server.sql(
      `insert into events values (9007199254740992, 'big', ${NOON}), (9007199254740993, 'big', ${NOON})`,
    );
    const p = projectOf(read({ url, table: 'events', cursor: 'at' }), COLUMNS, {
      step: { maxRows: 2 },
    });
    await p.load();
    const all = [...range(7), '9007199254740992', '9007199254740993'].map(String);
    expect((await ids(p)).map(String)).toEqual(all);
    const version = await p.version('bronze:t');
    expect(version).toBeGreaterThan(3);
    await p.load();
    expect(await p.version('bronze:t')).toBe(version);

    await server.sql(
      `insert into events values (0, 'tie', ${NOON}), (-1, 'next', '2026-01-05 12:00:00.000002')`,
    );
    await p.load();
    await p.load();
    expect((await ids(p)).map(String)).toEqual(['-1', '0', ...all]);

    const other = read({ url, table: 'events', cursor: 'id' });
    const { cursor } = (await p.table('bronze:t')).content.progress;
    await expect(drain(other, contextOf(server.url(), { cursor }))).rejects.toThrow('full-refresh');
  });

  test('narrow rows take one step over several queries, and maxBytes ends a step after one', async () => {
    await createTable('many', 100_010);
    for (const [step, version] of [
      [undefined, 0],
      [{ maxBytes: 2 ** 20 }, 1],
    ]) {
      const p = projectOf(read({ url, table: 'many', cursor: 'at' }), COLUMNS, { step });
      await p.load();
      expect(await p.version('bronze:t')).toBe(version);
      expect(await p.values('select count(*), count(distinct id) from bronze.t')).toEqual([
        [100_010, 100_010],
      ]);
    }
  });

  test('a key that repeats loses no row at the end of a step', async () => {
    await createTable('repeats', 9, 'case when i < 6 then 1 else 2 end');
    const p = projectOf(read({ url, table: 'repeats', cursor: 'at', key: 'v' }), COLUMNS, {
      step: { maxRows: 2 },
    });
    await p.load();
    expect(await ids(p)).toEqual(range(9));
  });

  test('a merge catches a transaction that commits late, and is not misled by a row from the future', async () => {
    await createTable('late', 4);
    const slow = await server.connect();
    await slow.sql("begin; insert into late values (5, 'slow', '2026-01-05 11:30:00')");
    // The lookback fills its steps exactly, and the run must still end.
    const p = projectOf(read({ url, table: 'late', cursor: 'at' }), COLUMNS, {
      ...MERGE,
      step: { maxRows: 2, maxPages: 1 },
    });
    await p.load();
    expect(await ids(p)).toEqual(range(4));
    await slow.sql('commit');
    await slow.end();
    await server.sql(
      "insert into late values (6, 'typo', '2999-01-01'), (-1, 'too late', '2026-01-05 10:00:00')",
    );
    await p.load();
    await server.sql(
      `insert into late values (7, 'now', '${new Date().toISOString().slice(0, 19)}')`,
    );
    await p.load();
    expect(await ids(p)).toEqual(range(7));
  });

  test('a merge reads the rows whose cursor is null in every run, and an append refuses them', async () => {
    await createTable('undated', 6);
    await server.sql('update undated set at = null where id < 6');
    const extract = read({ url, table: 'undated', cursor: 'at', lookback: 0 });
    const p = projectOf(extract, COLUMNS, { ...MERGE, step: { maxRows: 2 } });
    await p.load();
    await server.sql("update undated set v = 'new' where id = 1");
    await p.load();
    expect(await p.column('select count(*) from bronze.t group by v')).toEqual([1, 5]);
    expect(p.log).toContain('The cursor at is null in some rows of undated');
    expect((await failureOf(projectOf(extract, COLUMNS))).message).toContain(
      'The cursor at is null',
    );
  });

  test('a whole pull is one snapshot while others write, and whenMissing sees a hard delete', async () => {
    await createTable('busy', 20_000, "repeat('x', 1000)");
    const change = () =>
      server.sql(
        `delete from busy where id = 20000; insert into busy values (20001, 'new', ${NOON})`,
      );
    const p = projectOf(midway(read({ url, table: 'busy' }), change), COLUMNS, {
      write: { mode: 'merge', key: 'id', whenMissing: 'delete' },
    });
    const ends = () => p.column('select id from bronze.t where id >= 19999');
    await p.load();
    expect(await ends()).toEqual([19_999, 20_000]);
    await p.load();
    expect(await ends()).toEqual([19_999, 20_001]);
  });

  test('rows that change between the steps of a pull are there after the next', async () => {
    await createTable('moving', 6);
    const change = () =>
      server.sql(`update moving set v = 'new', at = '2026-02-01' where id in (1, 6);
        insert into moving values (7, 'new', '2026-01-05 11:59:00')`);
    const p = projectOf(midway(read({ url, table: 'moving', cursor: 'at' }), change), COLUMNS, {
      ...MERGE,
      step: { maxRows: 2 },
    });
    await p.load();
    await p.load();
    expect(await ids(p)).toEqual(range(7));
    expect(await p.column("select id from bronze.t where v = 'new'")).toEqual([1, 6, 7]);
  });

  test.each([
    ['append', {}],
    ['merge', MERGE],
  ])('a backfill (%s) asks only for its range of the timeColumn', async (mode, write) => {
    const table = `days_${mode}`;
    await createTable(table, 4);
    await server.sql(`update ${table} set at = '2026-01-04 23:59:59.999999' where id = 1;
      update ${table} set at = '2026-01-05' where id = 2; update ${table} set at = '2026-01-06' where id = 4`);
    const extract = read({ url, table, cursor: 'id', ...(mode === 'merge' && { lookback: 0 }) });
    const given = [];
    async function* watched(context) {
      for await (const page of extract(context)) {
        if (context.cursor === undefined) given.push(...page.rows.map(({ id }) => Number(id)));
        yield page;
      }
    }
    const p = projectOf(watched, COLUMNS, { ...write, timeColumn: 'at' });
    await p.load();
    await server.sql(`update ${table} set v = 'new'`);
    given.length = 0;
    await p.load({ from: '2026-01-05', to: '2026-01-05' });
    expect(given).toEqual([2, 3]);
    expect(await ids(p)).toEqual(range(4));
    expect(await p.column("select id from bronze.t where v = 'new' and id < 4")).toEqual([2, 3]);
  });

  test('odd names and values stay text, in a table and in a query', async () => {
    await server.sql(`create table "O.d""d\`" ("a""b\`" varchar(40) primary key, "select" int, "?" int);
      insert into "O.d""d\`" values ('it''s', 1, 0), ('$1 ? --', 1, 0), ('z', 2, 0)`);
    const columns = { name: { type: 'string', path: 'a"b`' } };
    const extract = read({ url, table: '"O.d""d`"', cursor: 'select', columns: ['a"b`'] });
    const p = projectOf(extract, columns, { step: { maxRows: 1 } });
    await p.load();
    expect(await p.column('select name from bronze.t')).toEqual(['$1 ? --', "it's", 'z']);

    await createTable('queried', 5, "case when i = 2 then 'x' else 'it''s' end");
    const query = `select id from queried where v = ${dialect.first} -- a comment`;
    const q = projectOf(
      read({ url, query, values: () => ["it's"], cursor: 'id' }),
      { id: 'bigint' },
      {
        write: { mode: 'merge', key: 'id' },
        step: { maxRows: 2 },
      },
    );
    await q.load();
    expect(await ids(q)).toEqual([1, 3, 4, 5]);
  });

  test('what a retry cannot fix fails at once, and shows no password', async () => {
    await createTable('guarded', 1);
    await server.sql(dialect.writer);
    const refused = async (options, address = server.url()) => {
      const error = await drain(read({ url, ...options }), contextOf(address)).catch(
        (thrown) => thrown,
      );
      expect(isPermanent(error), String(error)).toBe(true);
      expect(error.stack).not.toContain(PASSWORD);
      return error.message;
    };
    const table = 'guarded';
    expect(await refused({ table }, server.url({ password: 'wrong' }))).toContain(
      'Check the user and the password',
    );
    expect(await refused({ table }, server.url({ password: '' }))).toContain(
      'Check the user and the password',
    );
    expect(await refused({ table }, server.url({ database: 'absent' }))).toContain('absent');
    expect(await refused({ table: 'absent' })).toContain('absent');
    expect(await refused({ table, cursor: 'att' })).toContain('Did you mean at?');
    expect(await refused({ query: 'select * from guarded', cursor: 'at' })).toContain(
      'A cursor needs a key',
    );
    expect(await refused({ query: 'select spoil() as n' })).toContain('read-only');
    expect(await server.sql('select id from guarded')).toHaveLength(1);

    const dropped = projectOf(
      read({ url, table }),
      { ...COLUMNS, gone: 'string' },
      { retry: { attempts: 3 } },
    );
    expect(await failureOf(dropped)).toMatchObject({ name: 'SchemaMismatchError', attempts: 1 });
  });

  test('TLS is verified when the URL or a CA asks for it', async () => {
    const attempt = (address, ca?: string) =>
      drain(read({ url, query: 'select 1 as n', ca }), contextOf(server.url(address))).then(
        () => 'read',
        (error) => (isPermanent(error) && /trusted TLS/.test(error.message) ? 'refused' : error),
      );
    const { certificate } = server;
    expect(await attempt({ settings: '?sslmode=verify-full' })).toBe('refused');
    expect(await attempt({ settings: '?ssl-mode=VERIFY_CA' })).toBe('refused');
    expect(await attempt({}, certificate)).toBe('read');
    expect(
      await attempt({ settings: `?sslmode=verify-full&sslrootcert=${server.path('tls.crt')}` }),
    ).toBe('read');
    expect(await attempt({ host: 'localhost' }, certificate)).toBe('refused');
    expect(await attempt({ host: 'localhost', settings: '?sslmode=verify-ca' }, certificate)).toBe(
      'read',
    );
    expect(await attempt({ settings: '?sslmode=require' })).toBe('read');
    expect(await attempt({ settings: '?sslmode=disable' })).toBe('read');
  });

  test('the deadline cancels the query on the server', async () => {
    const deadline = new AbortController();
    const extract = read({ url, query: `select ${dialect.sleep} as slept` });
    const outcome = drain(extract, contextOf(server.url(), { signal: deadline.signal })).catch(
      (error) => error,
    );
    await vi.waitFor(
      async () => expect(await server.sql(dialect.sleepers)).toHaveLength(1),
      20_000,
    );
    deadline.abort(new Error('Time is up.'));
    expect((await outcome).message).toBe('Time is up.');
    await vi.waitFor(
      async () => expect(await server.sql(dialect.sleepers)).toHaveLength(0),
      20_000,
    );
  });

  test('the Lambda asset reads with the project gone, and holds only the driver that it needs', () => {
    const { project, asset, warnings } = synthesize({
      'app/pipeline.ts': `
        import { definePipeline } from 'steplake';
        import { ${read.name} } from 'steplake/connectors';
        const extract = ${read.name}({ url: { secret: 'URL' }, query: "select date '1990-01-02' as born" });
        if (process.env.ASSET_URL)
          for await (const rows of extract({ secret: async () => process.env.ASSET_URL })) console.log(JSON.stringify(rows));
        export default definePipeline({ name: 'p', bronze: { a: { extract, columns: { born: 'date' }, rules: 'unchecked' } } });`,
    });
    expect(warnings).toEqual([]);
    const deployed = temporaryFolder();
    cpSync(asset, deployed, { recursive: true });
    rmSync(project, { recursive: true });
    const printed = execFileSync(process.execPath, ['child.mjs', LOAD_CHECK.withPipeline], {
      cwd: deployed,
      env: { ASSET_URL: server.url(), TZ: 'Europe/Berlin' },
    });
    expect(JSON.parse(printed)).toEqual([{ born: '1990-01-02' }]);
    const code = readFileSync(join(deployed, 'child.mjs'), 'utf8');
    expect(code.includes(`node_modules/${dialect.otherDriver}/`)).toBe(false);
  });

  test('a server that is killed in mid-pull costs one attempt, and no row', async () => {
    await createTable('fragile', 30_000, "repeat('x', 1000)");
    const crash = () => server.kill().then(() => server.start());
    const p = projectOf(midway(read({ url, table: 'fragile' }), crash), COLUMNS, {
      ...OVERWRITE,
      retry: { attempts: 2, baseWaitSeconds: 0 },
    });
    const [{ attempts }] = (await p.load()).entities;
    expect(attempts).toBe(2);
    expect(p.log).toContain(`The connection to ${dialect.name} at 127.0.0.1`);
    expect(await p.values('select count(*), count(distinct id) from bronze.t')).toEqual([
      [30_000, 30_000],
    ]);
  });

  test('a server without TLS is read only if the URL does not ask for TLS', async () => {
    await server.kill();
    server.offersTls = false;
    await server.start();
    const attempt = (settings: string) =>
      drain(read({ url, query: 'select 1 as n' }), contextOf(server.url({ settings })));
    expect(await attempt('')).toEqual([{ n: '1' }]);
    await expect(attempt('?sslmode=require')).rejects.toThrow('trusted TLS');
  });
});
