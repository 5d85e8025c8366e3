// The move from stored format 1 to format 2, on the lake that the release wrote.
import { describe, expect, test } from 'vitest';
import { keyOfFile } from '../../lambdas/lake/delta-actions.ts';
import { migrate } from '../../lambdas/lake/migrate.ts';
import { abandon, receiptOf } from '../../lambdas/lake/receipts.ts';
import { noteUpgraded } from '../../lambdas/lake/subscribers.ts';
import { Table } from '../../lambdas/lake/table.ts';
import { privateFilesOf } from '../../lambdas/lake/table-state.ts';
import { RunRecords } from '../../lambdas/ledger/run-records.ts';
import { vacuum } from '../../lambdas/maintenance/vacuum.ts';
import { restoreTables } from '../../ops/restore.ts';
import { ask, contentsOf, MEND, outcomeOf, rowsOf, unpackFormat1 } from '../support/format-1.ts';
import { dataFile, deleteAllButDelta, MemoryLake, migrated } from '../support/lake.ts';
import { fail, range } from '../support/project.ts';

const FUTURE = new Date('2999-01-01');

/** A version's content and draft, with the bytes of each private file. It fails on a missing one. */
async function wholeOf({ store, state, content, position }) {
  const keys = [...privateFilesOf(state).map(keyOfFile), ...(content.progress.manifests ?? [])];
  const texts = keys.map(async (key) => ((await store.get(key)) ?? fail(key)).toString('base64'));
  const { draft, receipt, skippedFiles } = state;
  return { content, position, draft, receipt, skippedFiles, texts: await Promise.all(texts) };
}

/** Calls a function around each write to a store, with the write's number. */
function aroundWrites(store, around) {
  let writes = 0;
  const wrapped = ['copy', 'create', 'put'].map((method) => [
    method,
    (...args) => around(++writes, () => store[method](...args)),
  ]);
  return Object.assign(Object.create(store), Object.fromEntries(wrapped));
}

describe('at each write of a migration', () => {
  // This table has a quarantine, consumed files and a skipped file.
  const KEY = 'bronze:orders';

  async function atEachWrite(check) {
    const { shop } = await unpackFormat1();
    const fresh = () => MemoryLake.copyOf(shop.deployment.lake, 'bronze/orders/');
    const clean = await fresh();
    const before = await Table.open(clean, KEY);
    const versions = range(before.snapshot.version + 1, 0);
    const historyOf = (table) =>
      Promise.all(versions.map(async (version) => wholeOf(await table.at(version))));
    const history = await historyOf(before);
    await migrated(clean, KEY);
    expect(clean.writes.length).toBeGreaterThan(7);
    for (const nth of range(clean.writes.length))
      await check({ nth, lake: await fresh(), history, historyOf });
  }

  /** The table as only the private folder has it. */
  async function withoutOriginals(lake) {
    await deleteAllButDelta(lake, KEY);
    return Table.open(lake, KEY);
  }

  test.each(['before', 'after'])('a crash %s it loses nothing, and a repeat finishes', (when) =>
    atEachWrite(async ({ nth, lake, history, historyOf }) => {
      const crashing = aroundWrites(lake, async (number, write) => {
        if (number < nth) return write();
        if (number === nth && when === 'after') await write();
        fail('crash');
      });
      await expect(migrated(crashing, KEY)).rejects.toThrow('crash');
      expect(await historyOf(await Table.open(lake, KEY))).toEqual(history);

      await migrated(lake, KEY);
      const copies = lake.writes.filter(({ key }) => key.endsWith('.parquet'));
      expect(new Set(copies.map(({ key }) => key)).size).toBe(copies.length);
      const table = await withoutOriginals(lake);
      expect(table).toMatchObject({ format: 2, state: { version: history.length } });
      expect(await historyOf(table)).toEqual(history);
      expect(await wholeOf(table)).toEqual(history.at(-1));
    }),
  );

  const RIVALS = {
    'another migration': (lake) => migrated(lake, KEY),
    'a vacuum': async (lake) => vacuum(await Table.open(lake, KEY), FUTURE, []),
    'a migration and a vacuum': async (lake) => vacuum(await migrated(lake, KEY), FUTURE, []),
    'a writer in format 1': async (lake) => {
      const table = await Table.open(lake, KEY);
      const file = dataFile('_steplake/quarantine/rival.parquet');
      await table.store.put(file.path, 'rival');
      const quarantine = [...table.content.quarantine, file];
      await table.commit({ operation: 'REPLAY', publish: { ...table.content, quarantine } });
    },
  };

  test.each(Object.keys(RIVALS))('%s may come first', (name) =>
    atEachWrite(async ({ nth, lake }) => {
      let expected: unknown;
      const racing = aroundWrites(lake, async (number, write) => {
        if (number === nth) {
          await RIVALS[name](lake);
          expected = await wholeOf(await Table.open(lake, KEY));
        }
        return write();
      });
      await migrated(racing, KEY);
      const table = await withoutOriginals(lake);
      expect(table.format).toBe(2);
      expect(await wholeOf(table)).toEqual(expected);
    }),
  );
});

test('vacuum removes the originals once no version from before the migration is kept', async () => {
  const { shop } = await unpackFormat1();
  const lake = await MemoryLake.copyOf(shop.deployment.lake, 'bronze/orders/');
  const originals = async () => (await lake.list('bronze/orders/_steplake/')).map(({ key }) => key);
  const opened = await Table.open(lake, 'bronze:orders');
  const whole = await wholeOf(opened);
  const table = await migrated(lake, 'bronze:orders');

  await vacuum(table, new Date(opened.state.committedAt), []);
  expect(await wholeOf(opened)).toEqual(whole);

  await vacuum(table, FUTURE, []);
  const [stub, ...others] = await originals();
  expect([String(await lake.get(stub)), others]).toEqual(['{"format":2}', []]);
  expect(await wholeOf(await table.latest())).toEqual(whole);
});

test('a handed-off table waits for its subscriber, and so does one that a handoff has pinned', async () => {
  const { shop } = await unpackFormat1();
  const { lake } = shop.deployment;
  const formatUnder = async (table) => {
    const tasks = [{ kind: 'handoff', key: 'handoff:revenue', table, to: 'finance' }];
    return (await migrate(await shop.table('gold:revenue'), { tasks })).format;
  };
  expect([await formatUnder('gold:revenue'), await formatUnder('gold:worth')]).toEqual([1, 1]);
  await noteUpgraded(lake, 'someone_else');
  expect(await formatUnder('gold:revenue')).toBe(1);
  await noteUpgraded(lake, 'finance');
  expect(await formatUnder('gold:revenue')).toBe(2);
});

test('a query, a skip, a replay, an abandonment and a restore leave a table in format 1', async () => {
  const { shop, expected } = await unpackFormat1();
  const start = await shop.version('bronze:orders');
  shop.write('pipeline.ts', shop.read('pipeline.ts').replace("'amount > 0'", "'amount <> 0'"));

  await shop.query('from quarantine.bronze_orders');
  await ask(shop, ['skip', 'bronze:orders', 'orders/3.csv']);
  await ask(shop, ['quarantine', 'replay', 'bronze:orders']);
  await abandon(await shop.table('bronze:orders'), 'run/1/1');
  await restoreTables(shop.deployment, { before: expected.runs.second }, async () => {});

  expect(await shop.version('bronze:orders')).toBe(start + 4);
  const table = await shop.table('bronze:orders');
  const state = await table.store.get(`_steplake/state/${table.stateId}.json`);
  expect(JSON.parse(state)).toMatchObject({ format: 1, abandoned: ['run/1/1'] });
  expect(await shop.deployment.lake.list('_steplake/')).toEqual([]);
});

test('after the migration, old versions, receipts and a draft need none of the originals', async () => {
  const { shop, expected } = await unpackFormat1();
  const { lake, ledger } = shop.deployment;
  for (const { key } of (await shop.deployment.plan()).entities) await migrated(lake, key);
  const originals = (await lake.list('')).filter(
    ({ key }) => key.includes('/_steplake/') && !key.startsWith('bronze/staff/'),
  );
  await lake.delete(originals.map(({ key }) => key));

  for (const { table, version, rows } of expected.shop.versions)
    expect(await rowsOf(shop, table, { version }), `${table} at ${version}`).toEqual(rows);
  const first = await new RunRecords(ledger, expected.runs.first).run();
  expect(await receiptOf(await shop.table('bronze:orders'), first)).toMatchObject({
    counts: { rowsRead: 8 },
  });

  const resumed = await shop.land(MEND).run({ resume: expected.runs.failed, performEffects: true });
  expect(outcomeOf(resumed)).toEqual(expected.resumed.run);
  const { tables } = expected.resumed;
  expect(await contentsOf(shop, Object.keys(tables))).toEqual(tables);

  await restoreTables(shop.deployment, { before: expected.runs.second }, async () => {});
  for (const { table, rows } of expected.shop.versions.filter(({ table }) => /orders/.test(table)))
    expect(await rowsOf(shop, table), table).toEqual(rows);
});
