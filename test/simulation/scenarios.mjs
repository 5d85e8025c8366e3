// Small pipelines that between them have every write mode, source and kind of multi-step load.
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { buffer, text } from 'node:stream/consumers';
import { ZipFile } from 'yazl';
import { compile } from '../../dist/compiler/compile.js';
import { recordRequest } from '../../dist/lambdas/lake/erasure-requests.js';
import { Table } from '../../dist/lambdas/lake/table.js';
import { removeSubjectRows } from '../../dist/lambdas/maintenance/erase/remove-rows.js';
import { FolderStore } from '../../dist/lambdas/store/folder-store.js';
import { Simulation } from '../../dist/simulation/simulation.js';
import { Trial } from '../../dist/simulation/trial.js';
import { ForeignDelta } from '../support/foreign-delta.mjs';

const columns = { id: 'bigint', v: 'string', at: 'date' };
const describedColumns = { ...columns, id: { type: 'bigint', description: 'The key' } };
const checked = { rules: { known: "v <> 'bad'" }, threshold: 0 };
const fromFiles = (options = {}) => ({
  files: '*.csv',
  columns,
  step: { maxFiles: 1 },
  ...checked,
  ...options,
});
const fromDelta = (delta, write) => ({ delta, columns, write, step: { maxFiles: 1 }, ...checked });
const merge = { mode: 'merge', key: 'id', orderBy: 'at', deleteWhen: "v = 'gone'" };

/** Three days of rows: new keys, changed ones, a late one, a deletion and bad ones. */
const DAYS = [
  [
    [1, 'a', 1],
    [2, 'b', 1],
    [9, 'bad', 1],
  ],
  [
    [1, 'c', 3],
    [3, 'd', 2],
    [8, 'bad', 2],
  ],
  [
    [1, 'late', 2],
    [2, 'gone', 3],
    [4, 'e', 3],
  ],
].map((rows) => rows.map(([id, v, day]) => ({ id, v, at: `2026-01-0${day}` })));

const fromPages = (arrived, options = {}) => ({
  *extract({ cursor = 0 }) {
    for (let day = cursor; day < arrived.days; day++) yield { rows: DAYS[day], cursor: day + 1 };
  },
  columns,
  step: { maxPages: 1 },
  ...checked,
  ...options,
});

/** A query that follows a merge's updates and deletes, and holds one of its rows back. */
const refreshed = (arrived, sql) => ({
  bronze: { a: fromPages(arrived, { write: merge, step: {}, columns: describedColumns }) },
  gold: { b: { sql, refresh: 'incremental', rules: { low: 'id <> 3' }, threshold: 0 } },
});

/** An incremental append in several steps, and a merge of its whole result. */
const borrowing = (arrived) => ({
  bronze: { a: fromPages(arrived, { timeColumn: 'at' }) },
  silver: {
    b: {
      sql: 'from bronze.a',
      incremental: 'bronze.a',
      write: { mode: 'append' },
      step: { maxBytes: 1 },
      ...checked,
    },
  },
  gold: { c: { sql: 'from silver.b', write: merge, ...checked } },
});

const GAUGES = ['a', 'b', 'c', 'd', 'e'];
const isGarbled = (id, day, hour) =>
  (day === 1 && hour === 3) || (id === 'e' && day === 2 && hour >= 12);
const hourly = (source_id, day) =>
  Array.from({ length: 24 }, (_, hour) => ({
    source_id,
    timestamp_utc: new Date(Date.UTC(2026, 0, day + 1, hour)),
    value: isGarbled(source_id, day, hour) ? 500 : day * 24 + hour,
  }));

/** The first day is loaded cleanly. The run under faults takes the other two. */
export const SCENARIOS = {
  append: () => ({ bronze: { a: fromFiles({ write: { mode: 'append', partitionBy: 'at' } }) } }),
  overwrite: () => ({
    bronze: { a: fromFiles({ write: { mode: 'overwrite' }, step: { maxFiles: 2 } }) },
  }),
  merge: () => ({ bronze: { a: fromFiles({ write: merge }) } }),
  scd2: (arrived) => ({ bronze: { a: fromPages(arrived, { write: { ...merge, mode: 'scd2' } }) } }),
  snapshots: () => ({
    bronze: {
      a: fromFiles({ snapshot: true, write: { mode: 'merge', key: 'id', whenMissing: 'delete' } }),
    },
  }),
  // One merge takes each day as a zip archive, and another through its own parser.
  formats: () => ({
    bronze: {
      a: fromFiles({
        files: '*.zip',
        write: { ...merge, orderBy: ['at', '_source_file', '_row'] },
      }),
      b: fromFiles({
        files: '*.zip',
        write: merge,
        async *parse({ stream }) {
          yield (await text(stream)).split('\n').map((line) => JSON.parse(line));
        },
      }),
    },
  }),
  // One table only gains files. The others' rows are updated and deleted.
  delta: () => ({
    bronze: {
      a: fromDelta('growing', { mode: 'append' }),
      b: fromDelta('changing', { mode: 'overwrite' }),
      c: fromDelta('changing', { mode: 'merge', key: 'id' }),
      d: fromDelta('vacuumed', { mode: 'merge', key: 'id' }),
    },
  }),
  cursor: (arrived) => ({ bronze: { a: fromPages(arrived) } }),
  // Each pull begins a day before its cursor, so it meets that day's bad row again.
  lookback: (arrived) => ({
    bronze: {
      a: fromPages(arrived, {
        *extract({ cursor = 0 }) {
          for (let day = cursor; day < arrived.days; day++) {
            const rows = DAYS.slice(Math.max(0, day - 1), day + 1).flat();
            yield { rows, cursor: day + 1, overlaps: true };
          }
        },
        write: merge,
      }),
    },
  }),
  pull: () => ({
    bronze: { a: { extract: () => DAYS, columns, ...checked } },
    repeating: ['a'],
  }),
  incremental: (arrived) => ({
    bronze: { a: fromPages(arrived) },
    silver: {
      b: {
        sql: 'from bronze.a',
        incremental: 'bronze.a',
        write: merge,
        step: { maxBytes: 1 },
        rules: 'unchecked',
      },
    },
    gold: { c: { sql: 'select count(*) as ids from silver.b', rules: 'unchecked' } },
  }),
  // One key leaves the dependant by its rule, and another by a delete upstream.
  'followed-key': (arrived) => ({
    bronze: { a: fromPages(arrived, { write: merge, rules: 'unchecked' }) },
    silver: {
      b: {
        sql: 'from bronze.a',
        incremental: 'bronze.a',
        write: { mode: 'merge', key: 'id' },
        step: { maxBytes: 1 },
        rules: { known: "v not in ('c', 'bad')" },
        threshold: 0,
      },
    },
  }),
  slices: (arrived) =>
    refreshed(arrived, 'select "at", median(id) as id, min(v) as v from bronze.a group by 1'),
  totals: (arrived) =>
    refreshed(arrived, 'select v, sum(id) as ids, max(id) as id from bronze.a group by 1'),
  // A full refresh builds both ways from nothing, a file at a time.
  builds: () => {
    const inSteps = (sql) => ({
      sql,
      refresh: 'incremental',
      step: { maxBytes: 1 },
      rules: 'unchecked',
    });
    return {
      bronze: { a: fromFiles() },
      gold: {
        b: inSteps('select "at", median(id) as id from bronze.a group by 1'),
        c: inSteps('select v, sum(id) as ids from bronze.a group by 1'),
      },
      options: { mode: 'full-refresh' },
      repeating: ['a', 'b', 'c'],
    };
  },
  // Each wave, and each further step, needs an execution of its own.
  executions: (arrived) => ({
    bronze: { a: fromPages(arrived) },
    gold: { b: { sql: 'select count(*) as ids from bronze.a', rules: 'unchecked' } },
    historyLimit: 1,
  }),
  continuing: (arrived) => ({
    bronze: { a: fromPages(arrived, { step: {} }) },
    silver: {
      b: {
        sql: 'select count(*) as seen from bronze.a',
        write: { mode: 'append' },
        onUpstreamFailure: 'continue',
        rules: 'unchecked',
      },
    },
    repeating: ['b'],
  }),
  refresh: (arrived) => ({
    bronze: { a: fromPages(arrived, { step: { maxPages: 2 } }) },
    options: { mode: 'full-refresh' },
    repeating: ['a'],
  }),
  backfill: () => ({
    bronze: { a: fromFiles({ timeColumn: 'at', step: {} }) },
    options: { from: '2026-01-01', to: '2026-01-01' },
    repeating: ['a'],
  }),
  effects: (arrived) => ({
    bronze: { a: fromPages(arrived, { step: {} }) },
    effects: {
      once: { sql: 'select id from bronze.a', key: 'id', perform: () => {}, dependency: 'mail' },
      repeatable: {
        sql: 'select id from bronze.a',
        key: 'id',
        perform: () => {},
        idempotent: true,
      },
    },
    dependencies: { mail: { failures: 1 } },
  }),
  handoff: (arrived) => ({
    bronze: { a: fromPages(arrived, { write: merge, step: {} }) },
    handoffs: { a: { table: 'bronze.a', to: 'subscriber' } },
  }),
  subscriber: () => ({
    bronze: {
      a: { handoff: 'simulated.a', columns, write: { mode: 'append' }, rules: 'unchecked' },
    },
  }),
  // Both waves have independent entities, which odd seeds run at once.
  parallel: (arrived) => ({
    bronze: {
      a: fromPages(arrived, { dependency: 'api' }),
      b: fromPages(arrived, { write: merge, step: {}, dependency: 'api' }),
      c: fromFiles({ step: {} }),
    },
    silver: {
      d: { sql: 'from bronze.a', incremental: 'bronze.a', write: merge, rules: 'unchecked' },
      e: {
        sql: 'select count(*) as ids from bronze.b join bronze.c using (id)',
        rules: 'unchecked',
      },
    },
    dependencies: { api: { failures: 2 } },
  }),
  // Two entities fill an execution's history together.
  'parallel-executions': (arrived) => ({
    bronze: { a: fromPages(arrived), b: fromFiles() },
    historyLimit: 1,
  }),
  // Two sources fall silent on the second day, and are backfilled with an alert among their rows.
  // Another breaks on the third, with more bad rows than the threshold allows.
  feeds: (arrived) => ({
    bronze: {
      a: {
        *extract({ cursor = 0 }) {
          for (let day = cursor; day < arrived.days; day++)
            yield {
              rows: GAUGES.flatMap((id) => (day === 1 && id < 'c' ? [] : hourly(id, day))),
              cursor: day + 1,
            };
        },
        columns: { source_id: 'string', timestamp_utc: 'timestamp', value: 'double' },
        rules: { sane: 'value < 100' },
      },
    },
    gold: {
      b: {
        sql: 'select source_id, count(*) as readings from bronze.a group by 1',
        rules: 'unchecked',
      },
    },
    feeds: {
      from: 'bronze.a',
      windowSeconds: 3600,
      sources: Object.fromEntries(
        GAUGES.map((id) => [
          id,
          {
            type: id,
            everySeconds: 3600,
            grade: 'A',
            band: 'high',
            fetchRange: () => hourly(id, 1),
          },
        ]),
      ),
      alerts: { high: { type: 'a', when: 'value = 30', severity: 'high' } },
    },
    // Built before a failed backfill is fixed, it is rightly built again by a second run.
    repeating: ['b'],
  }),
  exports: (arrived) => ({
    bronze: { a: fromPages(arrived, { write: merge, step: {} }) },
    exports: {
      file: { table: 'bronze.a', file: 'a.csv' },
      crm: { table: 'bronze.a', key: 'id', batchSize: 2, write: () => {} },
    },
  }),
  // The stage's own first day gives way to two days of another stage's.
  deferred: (arrived) => ({
    ...borrowing(arrived),
    options: { defer: 'prod', exclude: ['bronze:a'], from: '2026-01-02' },
    repeating: ['silver:b+'],
  }),
  // The stage's own tables take the place of those that a deferred run built.
  'after-deferring': borrowing,
  // Two subjects are erased, one of them held back. The days that follow bring both again.
  erasure: (arrived) => ({
    bronze: {
      a: fromFiles({ write: { ...merge, mode: 'scd2' }, step: {} }),
      b: fromPages(arrived, { write: merge, step: {} }),
    },
    silver: { c: { sql: 'from bronze.b', incremental: 'bronze.b', write: merge, ...checked } },
    gold: {
      d: {
        sql: 'select id, count(*) as versions from bronze.a group by 1 order by 1 limit 9',
        refresh: 'incremental',
        rules: 'unchecked',
      },
    },
    subjects: { person: { 'bronze.a': 'id', 'bronze.b': 'id' } },
    erasure: { subject: 'person', ids: ['1', '9'] },
  }),
  // A subject was erased before the run, whose steps drop and count its rows.
  'after-erasing': (arrived) => ({
    bronze: { a: fromFiles(), b: fromPages(arrived, { write: merge }) },
    subjects: { person: { 'bronze.a': 'id', 'bronze.b': 'id' } },
  }),
  // The masks of two sources must still meet in a join.
  masks: (arrived) => {
    process.env.SIMULATED_KEY = 'the key of the simulated masks';
    const v = { type: 'string', mask: { secret: 'SIMULATED_KEY' } };
    const masking = { columns: { ...columns, v }, rules: { low: 'id < 8' } };
    return {
      secrets: ['SIMULATED_KEY'],
      bronze: {
        a: fromFiles(masking),
        b: fromPages(arrived, { ...masking, write: { mode: 'merge', key: 'v', orderBy: 'at' } }),
      },
      gold: {
        c: { sql: 'select a.id, v from bronze.a join bronze.b using (v)', rules: 'unchecked' },
      },
    };
  },
};

/** Has the handoff scenario hand over each day, and gives a ledger that admitted them. */
async function deliverDays(folder, ledger) {
  const { scenario, arrive } = await setUp('handoff', folder);
  for (const _day of DAYS) {
    await arrive();
    await Trial.advance({ ...scenario, options: {} });
  }
  cpSync(join(scenario.base, 'subscriber'), ledger, { recursive: true });
}

/** Takes a table's files out of their partitions' folders, so that maintenance has some to fix. */
async function misplaceFiles(base, key) {
  const table = await Table.open(new FolderStore(join(base, 'lake')), key);
  const { content, store } = table;
  const files = content.files.map((file) => ({ ...file, path: basename(file.path) }));
  for (const { path } of content.files) await store.copy(path, basename(path));
  await table.commit({ operation: 'OPTIMIZE', publish: { ...content, files }, rearranged: true });
}

async function eraseInBase({ base, plan, scratch }, asked) {
  const lake = new FolderStore(join(base, 'lake'));
  const request = await recordRequest(lake, plan, asked);
  for (const entity of plan.entities)
    await removeSubjectRows({ lake, database: { folder: scratch }, plan, entity, request });
}

async function setUp(name, folder) {
  const arrived = { days: 0 };
  const { options, repeating, historyLimit, erasure, ...declared } = SCENARIOS[name](arrived);
  const definition = { name: 'simulated', ...declared };
  const [entry, landing, base] = ['pipeline.ts', 'landing', 'base'].map((part) =>
    join(folder, part),
  );
  for (const path of [landing, base]) mkdirSync(path, { recursive: true });
  writeFileSync(entry, '');
  const [growing, changing, vacuumed] = ['growing', 'changing', 'vacuumed'].map(
    (table) => new ForeignDelta(join(landing, table), { id: 'long', v: 'string', at: 'string' }),
  );
  const arrive = async () => {
    const rows = DAYS[arrived.days];
    const isReplaced = (row) => row.v === 'bad' || rows.some(({ id }) => id === row.id);
    const live = rows.filter(({ v }) => v !== 'gone');
    growing.append(rows);
    changing.replace(isReplaced, live);
    vacuumed.replace(isReplaced, live).vacuum();
    const archive = new ZipFile();
    const records = DAYS[arrived.days].map((row) => JSON.stringify(row));
    archive.addBuffer(Buffer.from(records.join('\n')), 'rows.jsonl');
    archive.end();
    writeFileSync(join(landing, `${arrived.days}.zip`), await buffer(archive.outputStream));
    const lines = DAYS[arrived.days++].map(({ id, v, at }) => `${id},${v},${at}\n`);
    writeFileSync(join(landing, `2026-01-0${arrived.days}.csv`), `id,v,at\n${lines.join('')}`);
  };
  const scenario = {
    entry,
    landing,
    base,
    scratch: folder,
    definition,
    plan: await compile(definition),
    repeating,
    historyLimit,
  };

  return { scenario, arrive, options, erasure };
}

export async function prepare(name, folder, more = {}) {
  const { scenario, arrive, options, erasure } = await setUp(name, folder);
  await arrive();
  if (name === 'subscriber')
    await deliverDays(join(folder, 'upstream'), join(scenario.base, 'ledger'));
  else await Trial.advance({ ...scenario, options: { asOf: '2026-01-02' } });
  if (name === 'after-erasing') await eraseInBase(scenario, { subject: 'person', ids: ['1'] });
  if (name === 'append') await misplaceFiles(scenario.base, 'bronze:a');
  await arrive();
  await arrive();
  if (name === 'deferred' || name === 'after-deferring') {
    const base = join(scenario.base, 'stages', 'prod');
    await Trial.advance({ ...scenario, base, options: { layers: ['bronze'] } });
  }
  if (name === 'after-deferring') {
    const deferring = {
      defer: 'prod',
      exclude: ['bronze:a'],
      to: '2026-01-02',
      asOf: '2026-01-03',
    };
    await Trial.advance({ ...scenario, options: deferring });
  }
  const simulation = await Simulation.prepare({
    ...scenario,
    erasure,
    options: { asOf: '2026-01-04', ...options },
    ...more,
  });
  if (simulation.clean.undone.length > 0) throw new Error(JSON.stringify(simulation.clean.undone));
  if (simulation.clean.summary.status !== 'succeeded')
    throw new Error(JSON.stringify(simulation.clean.summary));
  return simulation;
}
