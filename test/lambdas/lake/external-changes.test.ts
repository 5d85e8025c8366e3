import { describe, expect, test } from 'vitest';
import { Table } from '../../../lambdas/lake/table.ts';
import { maintainTable } from '../../../lambdas/maintenance/maintain.ts';
import {
  commitAsOtherTool,
  contentWith,
  dataFile,
  MemoryLake,
  migrated,
} from '../../support/lake.ts';
import { files, Project, range, sql } from '../../support/project.ts';

const remove = (path: string, dataChange = true) => ({ remove: { path, dataChange } });
const add = (path: string, dataChange = true) => ({ add: { ...dataFile(path), dataChange } });

describe.each([1, 2])('in format %i', (format) => {
  async function published() {
    const lake = new MemoryLake();
    const empty = await (format === 1 ? Table.open(lake, 'bronze:a') : migrated(lake));
    const publish = contentWith({ files: ['a', 'b', 'c'].map(dataFile) });
    const state = { draft: { content: publish } };
    return { lake, table: await empty.commit({ operation: 'APPEND', publish, state }) };
  }

  test("another tool's compaction is no change", async () => {
    const { table } = await published();
    const compacted = await commitAsOtherTool(table, [remove('a', false), add('d', false)]);
    expect(compacted).toMatchObject({ format, changedExternally: false, position: table.position });
    expect(compacted.state.draft).toBeDefined();
  });

  test('each change to the rows gives a new position, which later commits keep', async () => {
    const { table } = await published();
    const deleted = await commitAsOtherTool(table, [remove('a')]);
    const inserted = await commitAsOtherTool(table, [add('d')]);
    for (const [before, after] of [
      [table, deleted],
      [deleted, inserted],
    ]) {
      expect(after.changedExternally).toBe(true);
      expect(after.position.generation).toBeGreaterThan(before.position.generation);
      expect(after.position.seq).toBeGreaterThan(before.position.seq);
    }
    expect(inserted.state.draft).toBeUndefined();

    // These take the log past a checkpoint, in which every file has dataChange false.
    for (const _ of range(10)) await commitAsOtherTool(table, []);
    const later = await table.latest();
    expect(later.position).toEqual(inserted.position);
    await later.commit({ operation: 'PIN' });

    const latest = await table.latest();
    expect(latest).toMatchObject({ changedExternally: false, position: inserted.position });
    expect(latest.state.lastExternalChange).toBe(2);
    expect(latest.nextSeq).toBeGreaterThan(inserted.position.seq);
    expect((await latest.at(1)).position).toEqual(deleted.position);
  });

  test('looking for a change costs no read when there is none', async () => {
    const { lake, table } = await published();
    lake.reads = [];
    await table.latest();
    // The hint to a checkpoint, the one log entry, and the state.
    expect(lake.reads).toHaveLength(3);
  });
});

test('a change before the migration is still noticed after it', async () => {
  const lake = new MemoryLake();
  const publish = contentWith({ files: [dataFile('a')] });
  const table = await (await Table.open(lake, 'bronze:a')).commit({ operation: 'X', publish });
  const { position } = await commitAsOtherTool(table, [remove('a')]);
  expect(await migrated(lake)).toMatchObject({ format: 2, position, state: { version: 2 } });
});

test("dependants follow another tool's delete, also when the table has been written since", async () => {
  const p = new Project({
    bronze: { a: files({ id: 'bigint' }, { step: { maxFiles: 1 } }) },
    silver: {
      whole: sql('from bronze.a'),
      incremental: sql('from bronze.a', { incremental: 'bronze.a', write: { mode: 'append' } }),
    },
  });
  const deleteOldestFile = async () => {
    const table = await p.table('bronze:a');
    await commitAsOtherTool(table, [remove(table.content.files[0].path)]);
  };
  const dependants = () =>
    p.column('select id from silver.whole union all select id from silver.incremental');
  await p.land({ '1.csv': 'id\n1\n', '2.csv': 'id\n2\n', '3.csv': 'id\n3\n' }).load();

  await deleteOldestFile();
  await p.load();
  expect(await dependants()).toEqual([2, 2, 3, 3]);

  // Maintenance records the change, so that opening the table need not look for it again.
  await deleteOldestFile();
  await maintainTable(await p.world(), 'bronze:a', 1, { folder: p.path('tmp') });
  expect((await p.table('bronze:a')).changedExternally).toBe(false);
  await p.land({ '4.csv': 'id\n4\n' }).load();
  expect(await dependants()).toEqual([3, 3, 4, 4]);
  expect((await p.load()).totals.rowsRead).toBe(0);
});
