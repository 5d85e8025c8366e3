// For tests of the stored format, which make hundreds of commits and no rows.
import { keyOfFile } from '../../lambdas/lake/delta-actions.ts';
import { DeltaLog } from '../../lambdas/lake/delta-log.ts';
import { migrate } from '../../lambdas/lake/migrate.ts';
import { Table } from '../../lambdas/lake/table.ts';
import { folderOf } from '../../pipeline/lake-folders.ts';

/** The part of a store that tables need, in memory. It lists the reads and the writes. */
export class MemoryLake {
  reads = [];
  writes = [];

  constructor(readonly objects = new Map()) {}

  static async copyOf(store, prefix = '') {
    const objects = (await store.list(prefix)).map(async ({ key }) => [key, await store.get(key)]);
    return new MemoryLake(new Map(await Promise.all(objects)));
  }

  locate(key) {
    return `memory://${key}`;
  }

  async list(prefix, startAfter = '') {
    return [...this.objects.keys()]
      .filter((key) => key.startsWith(prefix) && key > startAfter)
      .sort()
      .map((key) => ({ key, size: this.objects.get(key).length, modifiedAt: 0 }));
  }

  async get(key) {
    this.reads.push(key);
    return this.objects.get(key);
  }

  async put(key, body) {
    this.writes.push({ key, bytes: body.length });
    this.objects.set(key, Buffer.from(body));
  }

  async create(key, body) {
    if (this.objects.has(key)) return 'exists';
    await this.put(key, body);
    return 'created';
  }

  async copy(from, to) {
    if (!this.objects.has(from)) throw Object.assign(new Error(from), { name: 'NoSuchKey' });
    await this.put(to, this.objects.get(from));
  }

  async delete(keys) {
    for (const key of keys) this.objects.delete(key);
  }
}

export const NO_HANDOFFS = { tasks: [] };

export const dataFile = (path: string) => ({
  path,
  partitionValues: {},
  size: 1,
  modificationTime: 0,
  stats: JSON.stringify({ numRecords: 1, minValues: { note: 'x'.repeat(300) } }),
});

export const contentWith = (fields = {}) => ({
  columns: [{ name: 'id', type: 'long' }],
  partitionBy: [],
  files: [],
  sideFiles: [],
  quarantine: [],
  progress: {},
  definitionHash: 'hash',
  layout: { mode: 'append', partitionBy: [] },
  asOf: '2026-01-01T00:00:00.000Z',
  generation: 0,
  dataSeq: 1,
  ...fields,
});

export async function migrated(lake, key = 'bronze:a') {
  return (await Table.open(lake, key)).untilCommitted((table) => migrate(table, NO_HANDOFFS));
}

/** Commits as another tool would, with no word of steplake's state. */
export async function commitAsOtherTool(table, actions) {
  const log = new DeltaLog(table.store);
  const commitInfo = { timestamp: Date.now(), operation: 'OTHER' };
  await log.append(await log.snapshot(), [{ commitInfo }, ...actions]);
  return table.latest();
}

/** Deletes all in a table's folder that its log has never named, as Trino's VACUUM does. */
export async function deleteAllButDelta(lake, key) {
  const { snapshot } = await Table.open(lake, key);
  const named = new Set([...snapshot.files.values(), ...snapshot.removed.values()].map(keyOfFile));
  const folder = `${folderOf(key)}/`;
  const doomed = (await lake.list(folder))
    .map((object) => object.key.slice(folder.length))
    .filter((name) => !name.startsWith('_delta_log/') && !named.has(name));
  await lake.delete(doomed.map((name) => folder + name));
  return doomed;
}
