// What the page is told. The conformance suite has what a browser makes of it.
import { cpSync } from 'node:fs';
import { relative } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Inbox } from '../../lambdas/ledger/inbox.ts';
import { dropTables } from '../../ops/drop.ts';
import { maintainTables } from '../../ops/maintain.ts';
import { PageSource } from '../../ops/page/page-source.ts';
import { RUNS_LISTED } from '../../ops/page/run-reader.ts';
import { replayEntity } from '../../ops/replay.ts';
import { restoreTables } from '../../ops/restore.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { PERFORM, sending } from '../support/effects.ts';
import { record, resume } from '../support/erasure.ts';
import { until } from '../support/faults.ts';
import { at, gauge, readings, Station } from '../support/feeds.ts';
import { fail, files, Project, pull, range, sql, view } from '../support/project.ts';

const FLAGS = ' -C shop --stage dev2';

const sourceOf = (project: Project) =>
  new PageSource(project.deployment, { flags: FLAGS, polls: false });
const read = async (project: Project, path: string) =>
  JSON.parse(await sourceOf(project).json(path));

async function stateOf(project: Project) {
  const state = await read(project, 'state');
  return {
    ...state,
    statuses: Object.fromEntries(state.nodes.map(({ key, status }) => [key, status.text])),
    titles: state.attention.map(({ title }) => title),
    commands: state.attention.flatMap(({ steps }) => steps.flatMap(({ command }) => command ?? [])),
  };
}

function moveClock(minutes: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + minutes * 60_000 });
  onTestFinished(() => void vi.useRealTimers());
}

/** `a` fails while `source.isDown`, `b` never does, and `c` reads `a`. */
function flaky(options = {}) {
  const source = { isDown: true };
  const project = new Project({
    bronze: { a: pull(() => (source.isDown ? fail() : [1]), options), b: pull(() => [1]) },
    silver: { c: sql('from bronze.a') },
  });
  return { source, project };
}

describe('the status', () => {
  test('of a project that never ran is no alarm, even with feeds and freshness', async () => {
    const project = new Station(
      { sources: { a: gauge() } },
      { bronze: { freshness: { errorAfterMinutes: 1 } } },
    );
    expect(await stateOf(project)).toMatchObject({
      status: { tone: 'neutral', text: 'The pipeline has not run yet' },
      attention: [],
    });
  });

  test('keeps a failure in view through runs of other tables and trials, until it is fixed', async () => {
    const { source, project } = flaky();
    const { runId } = await project.run();
    source.isDown = false;
    await project.load({ select: ['b'] });
    await project.load({ mode: 'validate' });

    const state = await stateOf(project);
    expect(state.status.tone).toBe('bad');
    expect(state.statuses).toEqual({
      'bronze:a': 'failed',
      'bronze:b': 'succeeded',
      'silver:c': 'skipped',
    });
    expect(state.titles).toEqual([
      'bronze:a failed',
      'silver:c is not finished, because bronze:a failed',
    ]);
    expect(state.commands).toContain(`steplake run${FLAGS} --resume ${runId}`);

    await project.load({ select: ['a'] });
    expect((await stateOf(project)).status.tone).toBe('warning');
    await project.load({ resume: runId });
    expect(await stateOf(project)).toMatchObject({ status: { tone: 'good' }, attention: [] });
  });

  test('keeps a failure that is older than all the listed runs, and a saved page has its run', async () => {
    const { project } = flaky();
    const { runId } = await project.run();
    for (let run = 0; run < RUNS_LISTED; run++)
      await project.load({ select: ['changed'], exclude: ['a+'] });
    const all = JSON.parse(await sourceOf(project).allJson([]));
    expect(all.state.runs.map((run) => run.runId)).not.toContain(runId);
    expect(all.state.attention[0]).toMatchObject({ title: 'bronze:a failed', runId });
    expect(all[`runs/${runId}`].status.text).toBe('failed');
  });

  test('keeps a failed full refresh through ordinary runs, for as long as its dead letter lasts', async () => {
    const { source, project } = flaky();
    await project.run({ mode: 'full-refresh', select: ['a'] });
    source.isDown = false;
    await project.load();
    expect((await stateOf(project)).titles).toEqual(['bronze:a failed in a full refresh']);
    moveClock(15 * 24 * 60);
    expect((await stateOf(project)).titles).toEqual([]);
  });

  test('is not green while a table or a check is behind its input, edited or new', async () => {
    const pipeline = (query: string, gold = {}) => ({
      bronze: { a: files({ id: 'bigint' }) },
      silver: { b: sql(query) },
      gold,
      checks: { sane: { sql: 'from bronze.a where id < 0' } },
    });
    const project = new Project(pipeline('from bronze.a'));
    await project.land({ '1.csv': 'id\n1\n' }).load();
    await project.land({ '2.csv': 'id\n2\n' }).load({ select: ['a'], exclude: ['check:sane'] });
    expect(await stateOf(project)).toMatchObject({
      status: { tone: 'warning' },
      statuses: { 'silver:b': 'behind its inputs', 'check:sane': 'behind its inputs' },
    });

    await project.load();
    project.define(pipeline('from bronze.a where id > 1', { c: sql('from silver.b') }));
    expect((await stateOf(project)).statuses).toMatchObject({
      'silver:b': 'edited since its run',
      'gold:c': 'not run yet',
    });
    await project.load();
    expect((await stateOf(project)).status.tone).toBe('good');
  });

  test('shows a table as stale once its data is too old, with no further run', async () => {
    const project = new Project({
      bronze: { a: pull(() => [1], { freshness: { errorAfterMinutes: 2 } }) },
    });
    await project.load();
    expect((await stateOf(project)).status.tone).toBe('good');
    moveClock(4);
    expect(await stateOf(project)).toMatchObject({
      status: { tone: 'bad' },
      statuses: { 'bronze:a': 'stale' },
    });
  });

  test('lets any run make up for a full refresh that found stale data', async () => {
    const project = new Project({
      bronze: { a: files({ id: 'bigint' }, { freshness: { errorAfterMinutes: 2 } }) },
    });
    expect((await project.run({ mode: 'full-refresh' })).status).toBe('failed');
    await project.land({ '1.csv': 'id\n1\n' }).load();
    expect((await stateOf(project)).titles).toEqual([]);
  });

  test('keeps a failed effect whose keys no later run has attempted', async () => {
    const project = new Project({
      params: { above: 0 },
      ...sending(
        () => {
          throw new PermanentError('refused');
        },
        { sql: 'select distinct id from bronze.a where id > $above' },
        range(30),
      ),
    });
    const { runId } = await project.run(PERFORM);
    await project.load({ ...PERFORM, params: { above: 30 } });
    expect((await stateOf(project)).attention[0]).toMatchObject({
      title: 'effect:send failed',
      runId,
    });
  });

  const checked = (options = {}) => ({
    bronze: { a: files({ id: 'bigint' }) },
    silver: { b: sql('from bronze.a', options) },
    checks: { sane: { sql: 'from silver.b where id < 0' } },
  });

  test('is not green after a restore, until a run has loaded the table again', async () => {
    const project = new Project(checked());
    await project.land({ '1.csv': 'id\n1\n' }).load();
    await project.land({ '2.csv': 'id\n2\n' }).load();
    await restoreTables(project.deployment, { before: 'last', select: ['b'] }, async () => {});
    expect(await stateOf(project)).toMatchObject({
      status: { tone: 'warning' },
      statuses: {
        'bronze:a': 'succeeded',
        'silver:b': 'restored since its run',
        'check:sane': 'behind its inputs',
      },
    });
    await project.load();
    await maintainTables(project.deployment, {});
    expect((await stateOf(project)).titles).toEqual([]);
  });

  test('shows a check as behind the rows that a replay has released', async () => {
    const project = new Project(checked({ rules: { small: 'id < 2' }, threshold: 0 }));
    await project.land({ '1.csv': 'id\n1\n2\n' }).load();
    project.define(checked({ rules: { small: 'id < 3' }, threshold: 0 }));
    await replayEntity(project.deployment, 'b', { log: () => {} });
    expect((await stateOf(project)).statuses['check:sane']).toBe('behind its inputs');
  });

  test('tells an edit of a query from another value of its parameter', async () => {
    const pipeline = (query: string) => ({
      params: { least: 1 },
      bronze: { a: pull(() => [1, 2, 3]) },
      silver: { b: sql(query) },
    });
    const project = new Project(pipeline('from bronze.a where id >= $least'));
    await project.load({ params: { least: 2 } });
    expect((await stateOf(project)).titles).toEqual([]);
    project.define(pipeline('from bronze.a where id > $least'));
    expect((await stateOf(project)).statuses['silver:b']).toBe('edited since its run');
  });

  test("gives its commands the last run's parameters", async () => {
    const project = new Project({
      params: { least: 1 },
      ...sending(() => {}),
      silver: {
        b: sql('from bronze.a where id <= $least', { rules: { big: 'id > 1' }, threshold: 0 }),
      },
    });
    await project.load({ params: { least: 2 }, performEffects: false });
    expect((await stateOf(project)).commands).toEqual([
      `steplake run${FLAGS} --param least=2 --perform-effects`,
      `steplake quarantine replay${FLAGS} --param least=2 silver:b`,
    ]);
  });

  test('asks for the log of a renamed entity by the name that its run knows', async () => {
    const { project } = flaky();
    const { runId } = await project.run();
    project.define({ bronze: { z: pull(() => [1], { renamedFrom: 'a' }) } });
    const { titles, commands } = await stateOf(project);
    expect(titles).toEqual(['bronze:z failed']);
    expect(commands[0]).toBe(`steplake logs${FLAGS} ${runId} bronze:a`);
  });

  test('is not green while an erasure is pending', async () => {
    const project = new Project({
      subjects: { customer: { 'bronze.a': 'id' } },
      bronze: { a: files({ id: 'bigint' }) },
    });
    await project.land({ '1.csv': 'id\n1\n2\n' }).load();
    await record(project.deployment, ['2']);
    expect(await stateOf(project)).toMatchObject({
      status: { tone: 'warning' },
      commands: [`steplake erase${FLAGS} --resume`],
    });
    await resume(project);
    expect((await stateOf(project)).titles).toEqual([]);
  });

  test('is not green while a handoff waits to be taken', async () => {
    const pipeline = (options = {}) => ({
      bronze: {
        daily: { handoff: 'shop.daily', columns: { id: 'bigint' }, rules: 'unchecked', ...options },
        a: pull(() => [1]),
      },
    });
    const project = new Project(pipeline());
    await project.load();
    await new Inbox(project.deployment.ledger, 'shop.daily').admit({
      id: 'one',
      number: 1,
      lake: project.path('shop'),
      table: 'gold:daily',
      tableId: 'daily',
      version: 0,
      runId: 'upstream',
      correlationId: 'upstream',
      publishedAt: new Date().toISOString(),
    });
    expect((await stateOf(project)).titles).toContain(
      'bronze:daily has 1 version that it has not taken',
    );
    project.define(pipeline({ enabled: false }));
    expect((await stateOf(project)).titles).toEqual([]);
  });

  test('keeps a failure through the resume of an earlier run that had finished the entity', async () => {
    let down = 'a';
    const source = (name: string) => pull(() => (down === name ? fail() : [1]));
    const project = new Project({ bronze: { a: source('a'), b: source('b') } });
    const { runId } = await project.run();
    down = 'b';
    await project.run();
    expect((await project.load({ resume: runId })).states['bronze:b']).toBe('skipped (checkpoint)');
    expect((await stateOf(project)).titles).toEqual(['bronze:b failed']);
  });

  test('is not green when a dropped table is declared again', async () => {
    const bronze = { a: pull(() => [1]) };
    const whole = { bronze, silver: { b: sql('from bronze.a') } };
    const project = new Project(whole);
    await project.load();
    await dropTables(project.define({ bronze }).deployment, ['silver:b'], async () => {});
    expect(await stateOf(project.define(whole))).toMatchObject({
      status: { tone: 'warning' },
      titles: ['silver:b is not run yet'],
    });
    await project.load();
    expect((await stateOf(project)).titles).toEqual([]);
  });

  test("says that a deferred run built a table from another stage's rows", async () => {
    const pipeline = { bronze: { a: pull(() => [1]) }, silver: { b: sql('from bronze.a') } };
    const [own, other] = [new Project(pipeline), new Project(pipeline, { stage: 'qa' })];
    await Promise.all([own.load(), other.load()]);
    cpSync(
      other.deployment.folders.state,
      own.path(relative(other.folder, other.deployment.folders.state)),
      { recursive: true },
    );
    await own.load({ defer: 'qa', select: ['b'] });
    expect((await stateOf(own)).statuses['silver:b']).toBe('built by a deferred run');
    await own.load();
    expect((await stateOf(own)).titles).toEqual([]);
  });

  test('shows a wait for a retry as such, and a stopped run as unfinished', async () => {
    const { project } = flaky({ retry: { attempts: 3, baseWaitSeconds: 600 } });
    const stop = new AbortController();
    const running = project.run({ select: ['a+'] }, stop.signal);
    await until(() => project.log.includes('down'));
    const during = await stateOf(project);
    expect(during.nodes[0].status).toEqual({ tone: 'busy', text: 'attempt 1 of 3, retrying' });
    expect(during.attention.filter(({ level }) => level === 'error')).toEqual([]);
    stop.abort();
    await running;
    expect((await stateOf(project)).statuses).toMatchObject({
      'bronze:a': 'stopped',
      'silver:c': 'stopped',
    });
  });

  test('names a silent source once', async () => {
    const station = new Station({
      sources: { a: gauge({ owner: 'river team' }), b: gauge(), c: gauge() },
    });
    await station.tick(20, readings('a b c', 0, 20));
    await station.tick(40, readings('b c', 20, 40));
    const { attention } = await stateOf(station);
    expect(attention.filter((item) => JSON.stringify(item).includes('river team'))).toHaveLength(1);
    const { readings: shown } = await read(station, 'feeds');
    expect(shown.series[0].gaps).toMatchObject([{ to: Date.parse(at(40)) }]);
  });

  test('asks for a decision on an ambiguous effect, and for an engine that is missing', async () => {
    const project = new Project({
      ...sending(() => fail()),
      silver: { big: sql('from bronze.a', { labels: ['large'] }) },
    });
    await project.run({ ...PERFORM, ignoreLabels: true });
    const state = await stateOf(project);
    expect(state.views).toEqual(['effects', 'engines']);
    expect(state.commands).toEqual(
      expect.arrayContaining([
        `steplake effects list${FLAGS}`,
        `steplake engine${FLAGS} --labels large`,
      ]),
    );
    expect((await read(project, 'effects')).unsettled).toBe(2);
  });
});

test('a run shows each pass and attempt, and why an entity was skipped', async () => {
  const { source, project } = flaky({ retry: { attempts: 2, baseWaitSeconds: 0 } });
  const { runId } = await project.run();
  source.isDown = false;
  await project.load({ resume: runId });
  const { passes } = await read(project, `runs/${runId}`);
  expect(passes.map(({ status }) => status.text)).toEqual(['succeeded', 'failed']);
  expect(passes[1].work).toMatchObject([
    { attempts: [{ error: { message: 'down' } }, { error: { message: 'down' } }] },
    { counts: { rowsWritten: 1 } },
    { note: 'Skipped, because bronze:a failed.' },
  ]);
  expect(passes[0].work[1]).not.toHaveProperty('counts');
  expect((await read(project, 'nodes/bronze:b')).history).toMatchObject([
    { runId, rowsWritten: 1 },
  ]);
});

test('messages lose their colour codes, and their commands gain the flags', async () => {
  const project = new Project({
    bronze: { a: pull(() => fail('\u001b[31mRed.\u001b[0m Try steplake runs.')) },
  });
  await project.run();
  expect((await stateOf(project)).attention[0].error.message).toBe(
    `Red. Try steplake runs${FLAGS}.`,
  );
});

describe('a table', () => {
  const people = (folder: string) =>
    files(
      { id: 'bigint', age: 'bigint', email: { type: 'string', sensitive: true } },
      { files: `${folder}/*`, rules: { reachable: "email like '%@%'" }, threshold: 0 },
    );
  const rows =
    'id,age,email\n1,30,hidden@example.com\n2,old,hidden@example.org\n3,40,hidden\n4,50,hidden,extra\n';
  const shop = () =>
    new Project({
      bronze: { a: people('a'), b: people('b') },
      silver: { v: view('select age + 1 as next, email from bronze.a') },
      gold: { g: sql('select max(next) as top, min(email) as first from silver.v') },
      checks: { none: { sql: 'from gold.g', severity: 'warn' } },
      effects: { send: { sql: 'from gold.g', key: 'first', perform: () => fail() } },
    }).land({ 'a/1.csv': rows, 'b/1.csv': rows });

  test('has whole sample rows with the failing value marked, and a replay command of its own', async () => {
    const project = shop();
    await project.load();
    const { quarantine } = await read(project, 'nodes/bronze:a');
    const marked = quarantine.map(({ samples }) =>
      samples[0].filter(({ fails }) => fails).map(({ name }) => name),
    );
    expect(marked.flat().sort()).toEqual(['age', 'email']);
    expect(
      quarantine.find(({ reason }) => reason.startsWith('age')).samples[0].slice(0, 3),
    ).toEqual([
      { name: 'id', text: '2', fails: false },
      { name: 'age', text: 'old', fails: true },
      { name: 'email', text: '[sensitive]', fails: false },
    ]);
    expect((await stateOf(project)).commands.filter((one) => one.includes('replay'))).toEqual([
      `steplake quarantine replay${FLAGS} bronze:a`,
      `steplake quarantine replay${FLAGS} bronze:b`,
    ]);
  });

  test('has its lineage by column, through views, and says how it was refreshed', async () => {
    const project = shop();
    await project.load();
    await project.load();
    const { columns, history } = await read(project, 'nodes/gold:g');
    expect(columns.slice(0, 2)).toMatchObject([
      {
        name: 'top',
        type: 'bigint',
        sensitive: false,
        upstream: ['silver.v.next', 'bronze.a.age'],
      },
      { name: 'first', sensitive: true },
    ]);
    expect(history.map(({ how }) => how)).toEqual([
      'Left as it was, because it had no new rows to load.',
      'Recomputed whole, because its inputs are under 16 MiB.',
    ]);
  });

  test('sends no sensitive value, in any view', async () => {
    const project = shop();
    await project.run(PERFORM);
    const all = await sourceOf(project).allJson([]);
    expect(Object.keys(JSON.parse(all))).toEqual(
      expect.arrayContaining(['effects', 'nodes/bronze:a', 'nodes/check:none']),
    );
    expect(all).toContain('[sensitive]');
    expect(all).not.toContain('hidden');
  });
});

test('a pipeline that does not compile shows its error beside the last runs', async () => {
  const { project } = flaky();
  await project.run();
  project.define({ silver: { c: sql('selec 1 from') } });
  const state = await stateOf(project);
  expect(state.problem).toContain('syntax error');
  expect(state.titles.slice(0, 2)).toEqual(['The pipeline cannot be loaded', 'bronze:a failed']);
  expect(state.runs).toHaveLength(1);
});

test('a line that could not be split is shown whole, as the failing value', async () => {
  const project = new Project({ bronze: { a: files({ id: 'bigint' }, { threshold: 0 }) } });
  await project.land({ '1.csv': 'id\n1\n2,extra\n' }).load();
  const { quarantine } = await read(project, 'nodes/bronze:a');
  expect(quarantine[0].samples[0]).toContainEqual({ name: '_raw', text: '2,extra', fails: true });
});
