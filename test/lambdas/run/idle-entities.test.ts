// PlanWave settles an entity that has nothing to do, and the run reads as if a worker had looked.
import { expect, test } from 'vitest';
import { DeltaLog } from '../../../lambdas/lake/delta-log.ts';
import { maintainTable } from '../../../lambdas/maintenance/maintain.ts';
import { leaseOf } from '../../../lambdas/run/pass.ts';
import { handlersFor } from '../../../local/handlers.ts';
import { commitAsOtherTool } from '../../support/lake.ts';
import { fail, files, Project, pull, range, sql } from '../../support/project.ts';

const BRONZE = {
  a: files({ id: 'bigint' }, { files: 'a*' }),
  b: files({ id: 'bigint' }, { files: 'b*' }),
};
const MERGE = { incremental: 'bronze.a', write: { mode: 'merge', key: 'id' } };

/** A project that notes which derived entities reach a worker, and what PlanWave reads. */
function watched(definition) {
  const seen = { called: [], reads: [] };
  const overrides = { current: {} };
  const intercept = (handlers, services) => {
    const lake = Object.create(services.lake);
    lake.get = (key) => {
      seen.reads.push(key);
      return services.lake.get(key);
    };
    return {
      ...handlers,
      PlanWave: handlersFor({ ...services, lake, ...overrides.current }).PlanWave,
      Process: (event, context) => {
        if (!event.state.entity.startsWith('bronze:')) seen.called.push(event.state.entity);
        return handlers.Process(event, context);
      },
    };
  };
  const p = new Project({ bronze: BRONZE, ...definition }, { intercept, skipWaits: true });
  p.land({ 'a1.csv': 'id\n1\n', 'b1.csv': 'id\n1\n' });

  const run = async (options = {}, services = {}) => {
    Object.assign(seen, { called: [], reads: [] });
    overrides.current = services;
    return { ...(await p.run(options)), called: seen.called.sort(), reads: seen.reads };
  };
  /** Runs twice, the second time with no time for PlanWave to look, and compares the two. */
  const runBothWays = async (options = {}) => {
    const quick = await run(options);
    const log = entityLog(p);
    const slow = await run(options, { maxCallSeconds: 0 });
    expect(slow.reads).toEqual([]);
    expect(withoutTimes(quick)).toEqual(withoutTimes(slow));
    expect(log).toEqual(entityLog(p));
    return quick;
  };
  return { p, run, runBothWays };
}

const entityLog = (p) =>
  p.entries.flatMap(({ entity, message }) => (entity ? `${entity} ${message}` : [])).sort();
const withoutTimes = ({ entities }) =>
  entities.map(({ startedAt, finishedAt, durationSeconds: _seconds, ...rest }) => ({
    ...rest,
    isTimed: Boolean(startedAt && finishedAt),
  }));

test('only the entities whose inputs have moved reach a worker', async () => {
  const { p, run, runBothWays } = watched({
    silver: {
      merged: sql('select id from bronze.a where id in (select id from bronze.b)', MERGE),
      ruled: sql('select 1 as id', { rules: { known: 'id in (select id from bronze.b)' } }),
      coded: {
        reads: ['bronze.a'],
        transform: ({ read }) => read('bronze.a'),
        columns: { id: 'bigint' },
        schemaDrift: 'ignore',
        rules: 'unchecked',
      },
    },
    gold: { total: sql('select count(*) as n from silver.merged') },
  });
  expect((await run()).called).toHaveLength(4);
  expect(await runBothWays()).toMatchObject({ called: [], totals: { succeeded: 6 } });

  // The dependants learn of this from the log alone, since it is not their run that loads it.
  await p.land({ 'b2.csv': 'id\n2\n' }).load({ layers: ['bronze'] });
  expect((await run()).called).toEqual(['silver:ruled']);
  p.land({ 'a2.csv': 'id\n2\n' });
  expect((await run()).called).toEqual(['gold:total', 'silver:coded', 'silver:merged']);
  expect(await p.column('select n from gold.total')).toEqual([2]);

  await maintainTable(await p.world(), 'bronze:a', 0, { folder: p.path('tmp') });
  expect((await run()).called).toEqual([]);
});

test("another tool's commit is noticed, and its compaction is no change", async () => {
  const { p, run, runBothWays } = watched({ silver: { copy: sql('select id from bronze.a') } });
  await p.load();
  const input = await p.table('bronze:a');
  const [file] = input.content.files;
  await commitAsOtherTool(input, [{ add: { ...file, dataChange: false } }]);
  expect((await run()).called).toEqual([]);

  await commitAsOtherTool(input, [{ remove: { path: file.path, dataChange: true } }]);
  expect((await run({ force: true })).called).toEqual(['silver:copy']);
  expect(await p.column('select id from silver.copy')).toEqual([]);
  expect((await runBothWays()).called).toEqual([]);

  const log = new DeltaLog(input.store);
  const protocol = { minReaderVersion: 3, minWriterVersion: 7 };
  await log.append(await log.snapshot(), [{ protocol }]);
  const refused = await run({ select: ['copy'] });
  expect(refused.of('silver:copy').error.message).toContain('raised minReaderVersion');
});

test('a new definition, parameter or clock value goes to a worker, as does any warning', async () => {
  const pipeline = (condition: string) => ({
    params: { least: 0 },
    bronze: BRONZE,
    silver: {
      merged: sql(`select id from bronze.a where ${condition}`, MERGE),
      bounded: sql('select id from bronze.a where id > $least'),
      dated: sql('select current_date as day'),
    },
  });
  const { p, run, runBothWays } = watched(pipeline('true'));
  await p.load({ asOf: '2026-01-01T06:00:00Z' });
  expect((await run({ asOf: '2026-01-01T07:00:00Z' })).called).toEqual([]);
  const early = await run({ asOf: '2026-01-01T05:00:00Z' });
  expect(early.of('silver:dated').warnings).toEqual([expect.stringContaining('already as of')]);

  const next = { asOf: '2026-01-02', params: { least: 1 } };
  expect((await run(next)).called).toEqual(['silver:bounded', 'silver:dated']);
  p.define(pipeline('id > 0'));
  const stale = await runBothWays(next);
  expect(stale.called).toEqual(['silver:merged']);
  expect(stale.of('silver:merged').warnings).toEqual([
    expect.stringContaining('refresh is needed'),
  ]);
});

test('other modes, backfills, engines and renames go to a worker', async () => {
  const copy = (options = {}) =>
    sql("select id, date '2026-01-01' as day from bronze.a", { timeColumn: 'day', ...options });
  const { p, run } = watched({ silver: { copy: copy() } });
  await p.load();
  for (const options of [
    { mode: 'initial' },
    { mode: 'validate' },
    { mode: 'full-refresh' },
    { from: '2026-01-01', to: '2026-01-02' },
  ])
    expect((await run({ ...options, select: ['copy'] })).called).toEqual(['silver:copy']);

  p.define({ bronze: BRONZE, silver: { copy: copy({ labels: ['big'] }) } });
  expect((await run({ ignoreLabels: true })).called).toEqual([]);
  const unserved = await run({ select: ['copy'], entityTimeoutMinutes: 0.001 });
  expect(unserved.of('silver:copy').error.message).toContain('waiting for an engine');

  const renamed = { named: copy({ renamedFrom: 'silver.copy' }) };
  p.define({ bronze: BRONZE, silver: renamed });
  expect((await run()).called).toEqual(['silver:named']);
  expect((await run()).called).toEqual([]);
  p.define({ bronze: BRONZE, silver: { copy: copy() } });
  expect((await run()).of('silver:copy').error.message).toContain('was renamed');
});

test('a resume takes it for a checkpoint', async () => {
  const state = { isDown: false };
  const { p, run } = watched({
    bronze: { ...BRONZE, api: pull(() => (state.isDown ? fail() : [])) },
    silver: { idle: sql('select id from bronze.a'), busy: sql('select id from bronze.b') },
  });
  await p.load();
  state.isDown = true;
  p.land({ 'b2.csv': 'id\n2\n' });
  expect(await run()).toMatchObject({ status: 'failed', called: ['silver:busy'] });
  expect((await run({ resume: 'last' })).states).toMatchObject({
    'silver:idle': 'skipped (checkpoint)',
    'silver:busy': 'skipped (checkpoint)',
  });
});

test('an entity that this run has loaded is reported from its receipt', async () => {
  const { p, run } = watched({
    bronze: { ...BRONZE, api: pull(() => fail()) },
    silver: { one: sql('select 1 as id') },
  });
  await run();
  await leaseOf(p.deployment).voidCheckpoints();
  const resumed = await run({ resume: 'last' });
  expect(resumed.of('silver:one')).toMatchObject({ status: 'succeeded', rowsWritten: 1 });
});

test('it ends a streak of failures, as any success does', async () => {
  const state = { isDown: false };
  const flaky = (after: string) => ({
    reads: [after],
    transform: () => (state.isDown ? fail() : [[{ id: 1 }]]),
    version: Number(state.isDown),
    columns: { id: 'bigint' },
    rules: 'unchecked',
  });
  const pipeline = () => ({
    maxConsecutiveFailures: 2,
    bronze: { a: BRONZE.a },
    silver: {
      first: flaky('bronze.a'),
      one: sql('select id from bronze.a'),
      two: sql('select id from silver.one'),
      second: flaky('silver.two'),
    },
  });
  const { p, run } = watched(pipeline());
  await p.load();
  state.isDown = true;
  p.define(pipeline());
  expect(await run()).toMatchObject({ breakerOpen: false, totals: { failed: 2, succeeded: 3 } });
});

test('a table that PlanWave cannot read is left to a worker', async () => {
  const { p, run } = watched({ silver: { copy: sql('select id from bronze.a') } });
  await p.load();
  const lake = { get: async () => fail('Access Denied') };
  expect(await run({}, { lake })).toMatchObject({ status: 'succeeded', called: ['silver:copy'] });
  expect(p.log).toContain('Access Denied');
});

test('a table is read once for all its dependants, and no further back than its last commit', async () => {
  const copies = range(3).map((n) => [`copy_${n}`, sql('select id from bronze.a')]);
  const { p, run } = watched({ silver: Object.fromEntries(copies) });
  await p.load();
  let input = await p.table('bronze:a');
  for (const _ of range(17)) input = await input.commit({ operation: 'PIN' });

  const { called, reads } = await run();
  expect(called).toEqual([]);
  // The checkpoint's hint, the last entry, the state and the first entry.
  expect(reads.filter((key) => /bronze.a\//.test(key))).toHaveLength(4);
});
