import { describe, expect, test } from 'vitest';
import { PermanentError } from '../../../pipeline/errors.ts';
import { useDynalite } from '../../support/dynalite.ts';
import { gate, interceptCommits, skipWaits, until } from '../../support/faults.ts';
import { fail, files, Project, pull, range, sql } from '../../support/project.ts';

const dynamo = useDynalite();
const NO_WAIT = { attempts: 3, baseWaitSeconds: 0 };

const failing = (length: number) =>
  Object.fromEntries(range(length).map((n) => [`f${n}`, pull(() => fail())]));
const attemptsOf = (run) => run.entities.reduce((sum, entity) => sum + entity.attempts, 0);

describe.each(['LMDB', 'DynamoDB'])('with the ledger on %s', (kind) => {
  const project = async (pipeline, options = {}) =>
    new Project(pipeline, {
      ledger: kind === 'DynamoDB' ? await dynamo.newLedger() : undefined,
      ...options,
    });

  describe('best effort', () => {
    test('a failure skips its dependants, with the cause, and stops nothing else', async () => {
      const p = await project({
        bronze: { bad: pull(() => fail()), good: pull(() => [1]) },
        silver: { bad: sql('from bronze.bad'), good: sql('from bronze.good') },
        gold: { bad: sql('from silver.bad') },
      });
      const run = await p.run();
      expect(run.status).toBe('failed');
      expect(run.states).toEqual({
        'bronze:bad': 'failed',
        'bronze:good': 'succeeded',
        'silver:bad': 'skipped (upstream)',
        'silver:good': 'succeeded',
        'gold:bad': 'skipped (upstream)',
      });
      expect(run.of('gold:bad')).toMatchObject({ cause: 'bronze:bad failed', attempts: 0 });
    });

    test("'continue' runs on the last good data, and again once a resume mends the upstream", async () => {
      let next = () => [1];
      const p = await project({
        bronze: { a: pull(() => next()), b: pull(() => [7]) },
        gold: {
          total: sql(
            'select (select sum(id) from bronze.a) + (select sum(id) from bronze.b) as n',
            { onUpstreamFailure: 'continue' },
          ),
        },
      });
      await p.load();
      next = fail;
      expect((await p.run()).states['gold:total']).toBe('succeeded');
      expect(await p.column('select n from gold.total')).toEqual([15]);

      expect((await p.run({ resume: 'last' })).states['gold:total']).toBe('skipped (checkpoint)');
      next = () => [100];
      expect((await p.load({ resume: 'last' })).states['gold:total']).toBe('succeeded');
      expect(await p.column('select n from gold.total')).toEqual([115]);
    });

    test('what an append wrote from stale data is undone when the upstream is fixed', async () => {
      let up = false;
      const p = await project({
        bronze: { facts: pull(() => [1]), names: pull(() => (up ? [1] : fail())) },
        silver: {
          joined: sql(
            'select f.id, n.id as name from bronze.facts f left join bronze.names n using (id)',
            {
              incremental: 'bronze.facts',
              write: { mode: 'append' },
              onUpstreamFailure: 'continue',
            },
          ),
        },
      });
      await p.run();
      expect(await p.values('select id, name from silver.joined')).toEqual([[1, null]]);
      up = true;
      const resumed = await p.load({ resume: 'last' });
      expect(await p.values('select id, name from silver.joined')).toEqual([[1, 1]]);
      expect(resumed.of('silver:joined').rowsWritten).toBe(1);
    });
  });

  describe('retry', () => {
    const flaky = (failures: number, options = {}) =>
      pull(({ attempt }) => {
        if (attempt > failures) return [1];
        throw new TypeError('socket closed', { cause: new Error('ECONNRESET') });
      }, options);

    test.each([
      ['declared, by the retrier', { retry: { attempts: 3, baseWaitSeconds: 30 } }, {}],
      ['overridden, by the Wait state', {}, { retryAttempts: 3 }],
    ])(
      'three attempts with base 30 wait 30 s and then 60 s (%s)',
      async (_how, declared, override) => {
        const waited = skipWaits(30, 60, 120);
        const p = await project({ ...declared, bronze: { a: flaky(3) } });
        const run = await p.run(override);
        expect(waited).toEqual([30, 60]);
        expect(run.of('bronze:a')).toMatchObject({
          status: 'failed',
          attempts: 3,
          error: { name: 'TypeError', message: 'socket closed', cause: { message: 'ECONNRESET' } },
        });
        expect(p.log).toMatch(
          /attempt 1\/3 failed \(retrying in 30 s\): TypeError: socket closed\n\s+at .*resilience.test/,
        );
        expect(p.log).toContain('attempt 2/3 failed (retrying in 60 s)');
        expect(p.log).toContain('attempt 3/3 failed (attempts exhausted)');
        expect(p.log).toContain('Caused by Error: ECONNRESET');
      },
    );

    test('the default is one attempt, and an entity can have a policy of its own', async () => {
      const p = await project({ bronze: { plain: flaky(1), own: flaky(1, { retry: NO_WAIT }) } });
      const run = await p.run();
      expect(run.of('bronze:plain')).toMatchObject({ status: 'failed', attempts: 1 });
      expect(run.of('bronze:own')).toMatchObject({ status: 'succeeded', attempts: 2 });
      expect(p.log).toContain('bronze:own: succeeded on attempt 2/3');
    });

    test('attempts and waits carry on across the steps of an entity', async () => {
      const waited = skipWaits(30, 60, 120);
      const p = await project({
        retry: { attempts: 3 },
        bronze: {
          a: pull(() => [], {
            step: { maxPages: 1 },
            async *extract({ cursor = 0, attempt }) {
              if (cursor === attempt) fail();
              yield { rows: [{ id: cursor }], cursor: cursor + 1 };
            },
          }),
        },
      });
      expect((await p.run()).of('bronze:a')).toMatchObject({
        status: 'failed',
        attempts: 3,
        rowsWritten: 3,
      });
      expect(waited).toEqual([30, 60]);
    });

    test('data errors are not retried', async () => {
      const p = await project({
        retry: NO_WAIT,
        bronze: {
          permanent: pull(() => Promise.reject(new PermanentError('no such account'))),
          rejected: pull(() => [1], { rules: { big: 'id > 5' } }),
        },
        silver: { wrong: sql("select 'x'::int as n") },
      });
      const { entities } = await p.run();
      expect(entities.map(({ attempts, error }) => [attempts, error.name])).toEqual([
        [1, 'PermanentError'],
        [1, 'QualityThresholdError'],
        [1, 'SqlError'],
      ]);
    });

    test('a Lambda that dies uses an attempt, and one that is throttled does not', async () => {
      const faults = ['Lambda.TooManyRequestsException', 'Runtime.OutOfMemory'];
      const intercept = (handlers) => ({
        ...handlers,
        Process: async (...call) => {
          const name = faults.shift();
          return name
            ? Promise.reject(Object.assign(new Error('{"errorMessage":"killed"}'), { name }))
            : handlers.Process(...call);
        },
      });
      const p = await project({ retry: NO_WAIT, bronze: { a: pull(() => [1]) } }, { intercept });
      expect((await p.load()).of('bronze:a').attempts).toBe(2);
      expect(p.log).toContain('attempt 1/3 failed (retrying in 0 s): Runtime.OutOfMemory: killed');
      expect(p.log).toContain('Raise memorySize. To run it on a larger machine, give it labels');
    });

    test.each(['ResourceNotReadyException', 'ResourceConflictException'])(
      'a call that Lambda refuses with %s uses no attempt',
      async (exception) => {
        const faults = [`Lambda.${exception}`];
        const intercept = (handlers) => ({
          ...handlers,
          Process: async (...call) => {
            const name = faults.shift();
            return name
              ? Promise.reject(Object.assign(new Error('not ready'), { name }))
              : handlers.Process(...call);
          },
        });
        const p = await project({ bronze: { a: pull(() => [1]) } }, { intercept });
        expect((await p.load()).of('bronze:a').attempts).toBe(1);
        expect(faults).toEqual([]);
      },
    );

    test('a commit whose reply is lost is reported as the success that it was', async () => {
      const p = await project({ bronze: { a: pull(() => [1, 2]) } });
      p.wrapLake = (lake) =>
        interceptCommits(lake, (commit) => commit().then(() => fail('reply lost')));
      expect((await p.load()).of('bronze:a')).toMatchObject({ attempts: 1, rowsWritten: 2 });
      expect(await p.column('select id from bronze.a')).toEqual([1, 2]);
    });

    test('every handler can be called twice at once', async () => {
      const twice =
        (handler) =>
        async (...call) =>
          (await Promise.all([handler(...call), handler(...call)]))[0];
      const intercept = (handlers) =>
        Object.fromEntries(Object.entries(handlers).map(([name, h]) => [name, twice(h)]));
      const p = await project(
        {
          bronze: { a: pull(() => [1]), b: files({ id: 'bigint' }, { step: { maxFiles: 1 } }) },
          silver: { c: sql('from bronze.b', { write: { mode: 'append' } }) },
        },
        { intercept },
      );
      p.land({ '1.csv': 'id\n1\n', '2.csv': 'id\n2\n', '3.csv': 'id\n3\n' });
      expect((await p.load()).totals).toMatchObject({ succeeded: 3, rowsWritten: 7 });
      expect(await p.column('select id from bronze.a union all select id from silver.c')).toEqual([
        1, 1, 2, 3,
      ]);
    });

    test('an attempt that was given up can no longer commit', async () => {
      const [reachedCommit, thaw] = [gate(), gate()];
      let zombie: Promise<unknown>;
      const intercept = (handlers) => ({
        ...handlers,
        Process: async (...call) => {
          zombie = handlers.Process(...call);
          await reachedCommit.opened;
          throw Object.assign(new Error(''), { name: 'States.Timeout' });
        },
      });
      const p = await project({ bronze: { a: pull(() => [1]) } }, { intercept });
      p.wrapLake = (lake) =>
        interceptCommits(lake, async (commit) => {
          reachedCommit.open();
          await thaw.opened;
          return commit();
        });
      expect((await p.run()).of('bronze:a').error.name).toBe('EntityTimeoutError');
      thaw.open();
      await zombie;
      expect((await p.table('bronze:a')).content).toBeUndefined();
    });
  });

  describe('breaker', () => {
    test('50 failing entities, 3 attempts and N = 3 make exactly 9 attempts', async () => {
      const p = await project({
        maxConcurrency: 1,
        maxConsecutiveFailures: 3,
        retry: NO_WAIT,
        bronze: failing(50),
      });
      const run = await p.run();
      expect(attemptsOf(run)).toBe(9);
      expect(run).toMatchObject({ breakerOpen: true, totals: { failed: 3, skipped: 47 } });
      expect(run.states['bronze:f50']).toBe('skipped (breaker)');
      expect(p.log).toContain(
        'the breaker is open, as bronze:f1, bronze:f2, bronze:f3 failed in a row',
      );
    });

    test('a success resets the count, and a data error neither counts nor resets', async () => {
      const [down, good, bad] = [
        pull(() => fail()),
        pull(() => [1]),
        pull(() => [1], { rules: { no: 'false' } }),
      ];
      const bronze = { a: down, b: good, c: down, d: bad, e: bad, f: down, g: good };
      const run = await (
        await project({ maxConcurrency: 1, maxConsecutiveFailures: 2, bronze })
      ).run();
      expect(run.entities.map(({ attempts }) => attempts)).toEqual([1, 1, 1, 1, 1, 1, 0]);
    });

    test('an entity in backoff stops retrying', async () => {
      const waiting = pull(() => fail(), { retry: { attempts: 5, baseWaitSeconds: 1 } });
      const opener = pull(() => until(() => p.log.includes('retrying')).then(() => fail()));
      const p = await project({ maxConsecutiveFailures: 1, bronze: { waiting, opener } });
      const { attempts, ...rest } = (await p.run()).of('bronze:waiting');
      expect(rest).toMatchObject({
        status: 'failed',
        reason: 'breaker',
        error: { message: 'down' },
      });
      expect(attempts).toBeLessThan(5);
    });

    test('it counts each entity once under a concurrent Map', async () => {
      const pipeline = (limit) => ({
        maxConcurrency: 10,
        maxConsecutiveFailures: limit,
        bronze: failing(10),
        gold: { last: sql('select 1 as n from bronze.f1', { onUpstreamFailure: 'continue' }) },
      });
      expect((await (await project(pipeline(11))).run()).states['gold:last']).toBe('succeeded');
      const p = await project(pipeline(10));
      expect((await p.run()).states['gold:last']).toBe('skipped (breaker)');
      expect(p.log.match(/the rest of this pass is skipped/g)).toHaveLength(1);
    });

    test('a new pass starts with it closed, and broken entities cannot starve the rest', async () => {
      const p = await project({
        maxConcurrency: 1,
        maxConsecutiveFailures: 2,
        bronze: { ...failing(2), good: pull(() => [1]) },
        silver: { good: sql('from bronze.good') },
      });
      expect((await p.run()).states['silver:good']).toBe('skipped (breaker)');
      const again = await p.redrive();
      expect(again.states).toMatchObject({
        'bronze:f1': 'failed',
        'bronze:f2': 'failed',
        'silver:good': 'succeeded',
      });
    });
  });

  describe.each([
    ['resume', (p: Project) => p.run({ resume: 'last' })],
    ['redrive', (p: Project) => p.redrive()],
  ])('%s', (_name, goOn) => {
    test('runs only what is unfinished, in the same run, time after time', async () => {
      const calls = [];
      const from = (name, pass) =>
        pull(() =>
          calls.push(name) && calls.filter((c) => c === name).length < pass ? fail() : [1],
        );
      const p = await project({
        bronze: { a: from('a', 1), b: from('b', 2), c: from('c', 4) },
        silver: { c: sql('from bronze.c') },
      });
      const first = await p.run();
      expect(await p.deployment.executions.describe(first.runId)).toMatchObject({
        status: 'FAILED',
        error: {
          name: 'PipelineIncomplete',
          message: expect.stringContaining('bronze:b (Error), bronze:c (Error); skipped: silver:c'),
        },
      });

      expect((await goOn(p)).states).toMatchObject({
        'bronze:a': 'skipped (checkpoint)',
        'bronze:b': 'succeeded',
      });
      expect(p.log).toContain('bronze:a: skipped (checkpoint)');
      expect((await goOn(p)).status).toBe('failed');
      const last = await goOn(p);
      expect(last).toMatchObject({
        runId: first.runId,
        asOf: first.asOf,
        status: 'succeeded',
        pass: 4,
        totals: { rowsWritten: 4 },
      });
      expect(calls.sort().join('')).toBe('abbcccc');
    });

    test('picks up a mended definition, and redoes what was built on the old one', async () => {
      const pipeline = (n, gold) => ({
        bronze: { a: pull(() => [1]) },
        silver: { b: sql(`select id * ${n} as n from bronze.a`) },
        gold: { ok: sql('from silver.b'), c: sql(gold) },
      });
      const p = await project(pipeline(1, 'select nope from silver.b'));
      await p.run();
      p.define({ ...pipeline(2, 'from silver.b'), retry: { attempts: 2, baseWaitSeconds: 7 } });
      expect(Object.values((await goOn(p)).states)).toEqual([
        'skipped (checkpoint)',
        'succeeded',
        'succeeded',
        'succeeded',
      ]);
      expect(await p.column('select n from gold.ok')).toEqual([2]);
    });

    test('finishes a run that was aborted in the middle of a Map', async () => {
      const stop = new AbortController();
      const stopOnce = () => (stop.signal.aborted ? [2] : new Promise(() => stop.abort()));
      const p = await project({
        maxConcurrency: 1,
        bronze: { a: pull(() => [1]), b: pull(stopOnce), c: pull(() => [3]) },
      });
      const aborted = await p.run({}, stop.signal);
      expect(aborted.status).toBe('aborted');
      expect(Object.values(aborted.states)).toEqual([
        'succeeded',
        'skipped (aborted)',
        'skipped (aborted)',
      ]);
      expect(Object.values((await goOn(p)).states)).toEqual([
        'skipped (checkpoint)',
        'succeeded',
        'succeeded',
      ]);
    });
  });

  test('an old run that is redriven after a newer one pulls nothing stale', async () => {
    let up = false;
    const p = await project({
      bronze: { a: pull(() => (up ? [1] : fail())) },
      silver: { a: sql('from bronze.a') },
    });
    const old = await p.run();
    up = true;
    await p.load();
    const redriven = await p.redrive(old.runId);
    expect(redriven).toMatchObject({
      status: 'succeeded',
      states: { 'bronze:a': 'skipped (superseded)' },
    });
    expect(await p.column('select id from silver.a')).toEqual([1]);
  });

  test('an unknown run is an error, and so is redriving a success or changing a resumed mode', async () => {
    const p = await project({ bronze: { a: pull(() => [1]) } });
    await expect(p.run({ resume: 'nope' })).rejects.toThrow('There is no run nope');
    await expect(p.redrive('last')).rejects.toThrow('has not run yet');
    await p.load();
    await expect(p.redrive()).rejects.toThrow('cannot be redriven: it succeeded');
    await expect(p.run({ resume: 'last', mode: 'full-refresh' })).rejects.toThrow(
      'a resume keeps that',
    );
  });

  test('a second run is refused while the first holds the lease', async () => {
    const [started, finish] = [gate(), gate()];
    const p = await project({
      bronze: {
        a: pull(() =>
          Promise.resolve(started.open())
            .then(() => finish.opened)
            .then(() => [1]),
        ),
      },
    });
    const first = p.load();
    await started.opened;
    await expect(p.run()).rejects.toThrow('is still running');
    finish.open();
    await first;
    expect(await p.column('select count(distinct run_id) from ops.runs')).toEqual([1]);
  });
});
