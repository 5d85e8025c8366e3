import { expect, test } from 'vitest';
import { maintainTables } from '../../../ops/maintain.ts';
import { replayEntity } from '../../../ops/replay.ts';
import { restoreTables } from '../../../ops/restore.ts';
import { commitAsOtherTool } from '../../support/lake.ts';
import { fail, files, Project, pull, sql } from '../../support/project.ts';

const COLUMNS = { id: 'bigint', t: 'integer', v: 'string' };
const QUERY = "select id as n, t, v from bronze.a where v <> 'hidden'";
const MERGE = { mode: 'merge', key: 'n', orderBy: 't', deleteWhen: "v = 'closed'" };

/** `silver.b` follows `bronze.a`, in which the row that arrives last wins whatever its `t`. */
function pipeline(options = {}, more = {}) {
  const write = { mode: 'merge', key: 'id', deleteWhen: "v = 'gone'" };
  const follows = { incremental: 'bronze.a', write: MERGE, rules: { sound: "v not like 'bad%'" } };
  return {
    bronze: { a: files(COLUMNS, { write, step: { maxFiles: 1 } }) },
    silver: { b: sql(QUERY, { ...follows, threshold: 0, ...options }) },
    ...more,
  };
}

class Shop extends Project {
  private landed = 0;

  send(...rows: string[]) {
    return this.land({ [`${++this.landed}.csv`]: ['id,t,v', ...rows].join('\n') });
  }

  /** The table and the quarantine, as text. */
  async stored() {
    const lines = (table: string) => `select '${table}', concat_ws(',', n, t, v) from ${table}`;
    const all = await this.values(`${lines('silver.b')} union all ${lines('quarantine.silver_b')}`);
    const of = (table: string) => all.filter(([name]) => name === table).map(([, line]) => line);
    return { rows: of('silver.b'), held: of('quarantine.silver_b') };
  }
}

test('each changed key ends as a build from scratch leaves it, and only those keys are read', async () => {
  const p = new Shop(pipeline());
  const sound = [1, 2, 3, 4, 5, 6].map((id) => `${id},5,a`);
  await p.send(...sound, '7,5,bad', '8,5,bad', '9,5,bad', '10,5,closed', '11,5,bad').load();

  // Key 5 goes back in time, and key 6 is deleted and comes again with an earlier time.
  p.send('1,6,gone', '2,6,hidden', '3,6,bad', '5,1,b', '6,6,gone', '7,6,gone', '8,6,mended');
  const run = await p.send('6,2,again', '9,6,bad again', '10,1,reopened').load();
  expect(p.log).not.toContain('rebuilding');
  expect(run.of('silver:b')).toMatchObject({ rowsRead: 6, rowsWritten: 4, rowsDeleted: 3 });
  const followed = await p.stored();
  expect(followed).toEqual({
    rows: ['10,1,reopened', '4,5,a', '5,1,b', '6,2,again', '8,6,mended'],
    held: ['11,5,bad', '3,6,bad', '9,6,bad again'],
  });
  expect((await p.table('silver:b')).content.sideFiles).toEqual([]);

  await p.load({ mode: 'full-refresh', select: ['silver:b'] });
  expect(await p.stored()).toEqual(followed);
});

test('a delete passes down a chain, and an update that changes nothing stops', async () => {
  const write = { mode: 'merge', key: 'n' };
  const gold = {
    chained: sql('from silver.b', { incremental: 'silver.b', write }),
    computed: sql('select n + 0 as n from silver.b', { incremental: 'silver.b', write }),
  };
  const p = new Shop(pipeline({ sql: 'select id as n, v from bronze.a', write }, { gold }));
  await p.send('1,1,a', '2,1,a', '3,1,a').load();

  const unchanged = await p.send('1,2,a').load();
  expect(unchanged.of('silver:b')).toMatchObject({ rowsUnchanged: 1, rowsWritten: 0 });
  expect(unchanged.of('gold:chained').rowsRead).toBe(0);
  expect(p.log).toContain('no new rows');
  expect(p.log).not.toContain('deleted');

  const run = await p.send('2,2,gone').load();
  expect(run.of('gold:chained')).toMatchObject({ rowsRead: 0, rowsDeleted: 1 });
  expect(p.log).toContain(': 1 row deleted');
  expect(run.of('gold:computed')).toMatchObject({ rowsRead: 2 });
  expect(
    await p.column('select n from gold.chained union all from (select n from gold.computed)'),
  ).toEqual([1, 1, 3, 3]);
});

test('maxDeleteRatio counts the keys that leave, and the refused delete is taken with --force', async () => {
  const p = new Shop(pipeline({ write: { ...MERGE, maxDeleteRatio: 0.5 } }));
  await p.send('1,1,a', '2,1,a', '3,1,a').load();
  const refused = await p.send('1,2,gone', '2,2,hidden').run();
  expect(refused.of('silver:b').error.message).toContain('would remove 2 of 3 rows');
  await p.load({ force: true });
  expect((await p.stored()).rows).toEqual(['3,1,a']);
});

test('a load of several steps follows a delete that comes between two of them', async () => {
  const tableRules = { short: { sql: "from silver.b where v = 'stop'" } };
  const declared = pipeline({ step: { maxBytes: 1 }, tableRules });
  declared.bronze.a.write.partitionBy = 'id';
  const p = new Shop(declared);
  await p.send('1,1,a', '2,1,a', '3,1,a').load();

  const stopped = await p.send('1,2,gone', '4,2,a').send('2,2,stop').run();
  expect(stopped.of('silver:b').error.name).toBe('TableRuleError');
  expect((await p.stored()).rows).toEqual(['2,1,a', '3,1,a', '4,2,a']);

  await p.send('2,3,gone', '4,3,gone').load();
  expect(p.log).not.toContain('rebuilding');
  expect((await p.stored()).rows).toEqual(['3,1,a']);
});

test('a held row is found by a key of any type', async () => {
  const key = ['t', 'share', 'pair'];
  const typed = `select to_timestamp(id)::timestamp as t, id / 3 as share, { id: id, note: 'a, "b"' } as pair, v`;
  const follows = (table: string) => ({ incremental: table, write: { mode: 'merge', key } });
  const p = new Shop({
    bronze: { a: files(COLUMNS) },
    silver: { a: sql(`${typed} from bronze.a`, follows('bronze.a')) },
    gold: {
      b: sql('from silver.a', { ...follows('silver.a'), rules: { r: "v <> 'bad'" }, threshold: 0 }),
    },
  });
  await p.send('1,1,bad', '2,1,bad').load();
  await p.send('1,1,mended').load();
  expect(await p.column('select v from gold.b')).toEqual(['mended']);
  expect(await p.column('select t from quarantine.gold_b')).toEqual(['1970-01-01 00:00:02+00']);
});

test('a replay releases only the present row of a key', async () => {
  const p = new Shop(pipeline());
  await p.send('1,9,bad', '2,9,bad', '3,9,a').load();
  await p.send('1,1,gone', '2,1,a', '3,1,bad').load();
  p.define(pipeline({ rules: 'unchecked' }));
  await replayEntity(p.deployment, 'silver:b', { log: () => {} });
  expect(await p.stored()).toEqual({ rows: ['2,1,a', '3,1,bad'], held: [] });
});

test.each([
  ['steplake', (p: Shop) => maintainTables(p.deployment, { retentionHours: 0 })],
  ['another tool', (_p: Shop, { store, content }) => store.delete([content.files[0].path])],
])('it compares all the keys when %s has vacuumed the removed files', async (_who, vacuum) => {
  const p = new Shop(pipeline());
  await p.send('1,1,a', '2,1,bad', '3,1,closed', '4,1,a', '5,1,bad').load();
  const before = await p.table('bronze:a');
  await p.send('1,2,gone', '2,2,gone', '3,2,gone', '6,1,a').load({ select: ['bronze:a'] });
  await vacuum(p, before);

  expect((await p.load()).of('silver:b')).toMatchObject({ rowsRead: 1, rowsDeleted: 1 });
  expect(await p.stored()).toEqual({ rows: ['4,1,a', '6,1,a'], held: ['5,1,bad'] });
  expect((await p.table('silver:b')).content.sideFiles).toEqual([]);
});

test.each([
  [
    'the input was restored',
    async (p: Shop, { runId }) => {
      await restoreTables(p.deployment, { before: runId, select: ['bronze:a'] }, async () => {});
      p.remove('landing/1.csv');
    },
  ],
  [
    'another tool changed the input',
    async (p: Shop) => {
      const table = await p.table('bronze:a');
      const { path } = table.content.files[0];
      await commitAsOtherTool(table, [{ remove: { path, dataChange: true } }]);
    },
  ],
  [
    'its rows follow another definition',
    async (p: Shop) => {
      p.define(pipeline({ rules: 'unchecked' }));
      p.send('1,2,gone');
    },
  ],
  [
    'it recorded no version of the input',
    async (p: Shop) => {
      const table = await p.table('silver:b');
      const progress = { ...table.content.progress, versions: undefined };
      await table.commit({ operation: 'MERGE', publish: { ...table.content, progress } });
      p.send('1,2,gone');
    },
  ],
])('it rebuilds when %s', async (_why, removeKey) => {
  const p = new Shop(pipeline());
  await removeKey(p, await p.send('1,1,a').load());
  await p.load();
  expect(p.log).toContain('rebuilding, because rows of bronze.a were replaced or deleted');
  expect((await p.table('silver:b')).content.files).toEqual([]);
});

test('a run warns of a shape that is wrong over batches', async () => {
  const p = new Shop(
    pipeline({ sql: 'select t, count(*) as n, min(v) as v from bronze.a group by t' }),
  );
  const run = await p.send('1,1,a').load();
  expect(run.of('silver:b').warnings).toEqual([
    expect.stringMatching(/aggregate sees each batch of bronze.a alone. Remove `incremental:`/),
  ]);
});

test.each([
  ['follows the key', QUERY, false],
  ['computes the key', 'select id + 0 as n, t, v from bronze.a', false],
  ['reads the input under a new name', QUERY, true],
])(
  'a restore brings back a row that a partial read passed over, where it %s',
  async (_how, query, renames) => {
    const tableRules = { short: { sql: "from silver.b where v = 'stop'" } };
    const options = { sql: query, step: { maxBytes: 1 }, tableRules };
    const declared = pipeline(options);
    declared.bronze.a.write.partitionBy = 'id';
    const p = new Shop(declared);
    await p.send('1,1,a', '2,1,a').load({ select: ['bronze:a'] });
    const { runId } = await p.send('1,2,stop').run();
    expect((await p.stored()).rows).toEqual(['2,1,a']);

    await restoreTables(p.deployment, { before: runId, select: ['bronze:a'] }, async () => {});
    p.remove('landing/2.csv');
    if (renames) {
      const sql = query.replace('bronze.a', 'bronze.z');
      const bronze = { z: { ...declared.bronze.a, renamedFrom: 'bronze.a' } };
      p.define(pipeline({ ...options, sql, incremental: 'bronze.z' }, { bronze }));
    }
    await p.load();
    expect((await p.stored()).rows).toEqual(['1,1,a', '2,1,a']);
  },
);

test('a restore of rows that it never saw costs no rebuild', async () => {
  const p = new Shop(pipeline());
  await p.send('1,1,a', '2,1,a').load();
  const { runId } = await p.send('1,2,b').load({ select: ['bronze:a'] });
  await restoreTables(p.deployment, { before: runId, select: ['bronze:a'] }, async () => {});
  p.remove('landing/2.csv');
  await p.send('2,2,gone').load();
  expect(p.log).not.toContain('rebuilding');
  expect((await p.stored()).rows).toEqual(['1,1,a']);
});

test.each([
  ['is redone with it', async () => {}, false],
  [
    'has been replayed since',
    (p: Shop) => replayEntity(p.deployment, 'gold:b', { log: () => {} }),
    true,
  ],
])(
  'a resume takes back what its input first loaded, and it %s',
  async (_how, meanwhile, rebuilds) => {
    const write = { mode: 'merge', key: 'id' };
    // A later row lets the replay release key 3, with no change of definition.
    const rules = { sound: "v <> 'bad' or 9 in (select t from bronze.a)" };
    const declared = (condition: string) => ({
      bronze: { a: files(COLUMNS), api: pull(() => fail()) },
      silver: {
        a: sql(`from bronze.a where ${condition}`, {
          incremental: 'bronze.a',
          write: { ...write, deleteWhen: "v = 'gone'" },
        }),
      },
      gold: { b: sql('from silver.a', { incremental: 'silver.a', write, rules, threshold: 0 }) },
    });
    const p = new Shop(declared('true'));
    await p.send('1,1,a', '2,1,a', '3,1,bad').run();
    await p.send('1,9,wrong', '2,9,gone').run();
    await meanwhile(p);

    p.define(declared('t < 9'));
    await p.run({ resume: 'last' });
    const rows = (table: string) => p.column(`select id || v from ${table} where id < 3`);
    expect(await rows('silver.a')).toEqual(['1a', '2a']);
    expect(await rows('gold.b')).toEqual(['1a', '2a']);
    expect(p.log.includes('rebuilding')).toBe(rebuilds);
  },
);

test('a definition that is changed back still warns of the rows loaded in between', async () => {
  const write = { mode: 'merge', key: 'id' };
  const p = new Project({
    params: { least: 0 },
    bronze: { a: files({ id: 'bigint' }, { write }) },
    silver: { b: sql('from bronze.a where id > $least', { incremental: 'bronze.a', write }) },
  });
  await p.land({ '1.csv': 'id\n1' }).load();
  await p.land({ '2.csv': 'id\n2' }).load({ params: { least: 5 } });
  const idle = await p.load();
  expect(idle.of('silver:b').warnings).toEqual([expect.stringContaining('A refresh is needed')]);

  await p.load({ mode: 'full-refresh', select: ['silver:b'] });
  expect((await p.load()).of('silver:b').warnings).toEqual([]);
  expect(await p.column('select id from silver.b')).toEqual([1, 2]);
});
