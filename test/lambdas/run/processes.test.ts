// These need real processes: what they test is killing one.
import { describe, expect, test } from 'vitest';
import { until } from '../../support/faults.ts';
import { indexed, Project, range } from '../../support/project.ts';

const IDS = "columns: { id: 'bigint' }, rules: 'unchecked'";

function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

describe('timeout', () => {
  test('stops a runaway query, a loop that never yields and a pager that never ends', async () => {
    const p = new Project(`
      entityTimeoutMinutes: 0.02, maxConcurrency: 1,
      bronze: {
        loop: { ${IDS}, async *extract() { for (;;); } },
        pager: { ${IDS}, async *extract({ cursor = 0 }) { for (let n = cursor; ; n++) yield { rows: [{ id: n }], cursor: n + 1 }; } },
        fine: { ${IDS}, timeoutMinutes: 1, async *extract() { yield [{ id: 1 }]; } },
      },
      gold: { query: { sql: 'select sum(hash(range)) as n from range(1e15::bigint)', rules: 'unchecked' } }`);
    const run = await p.run();
    expect(run.entities.map(({ error }) => error?.name)).toEqual([
      'EntityTimeoutError',
      'EntityTimeoutError',
      undefined,
      'EntityTimeoutError',
    ]);
    const kept = (await p.table('bronze:pager')).content
      ? await p.column('select id from bronze.pager')
      : [];
    expect(kept).toEqual(range(run.of('bronze:pager').rowsWritten, 0));
  });

  test('is per attempt, aborts the signal first, and is followed by the retry policy', async () => {
    const p = new Project(`
      retry: { attempts: 2, baseWaitSeconds: 0 },
      bronze: { a: { ${IDS}, timeoutMinutes: 0.05, async *extract({ attempt, signal }) {
        yield [{ id: attempt }];
        if (attempt === 1) await new Promise((resolve) => signal.addEventListener('abort', resolve));
        fs.appendFileSync(here + 'ended', attempt + ' ');
      } } }`);
    expect((await p.load()).of('bronze:a').attempts).toBe(2);
    expect(p.log).toContain('attempt 1/2 failed (retrying in 0 s): EntityTimeoutError');
    expect(p.read('ended')).toBe('1 2 ');
    // The first attempt stopped at the signal, and that must not pass for a complete pull.
    expect(await p.column('select id from bronze.a')).toEqual([2]);
  });
});

test('a worker that exits or throws out of band fails its own entity and no other', async () => {
  const p = new Project(`bronze: {
    exits: { ${IDS}, async *extract() { process.exit(3); } },
    throws: { ${IDS}, async *extract() { await new Promise(() => setTimeout(() => { throw new RangeError('late'); })); } },
    fine: { ${IDS}, async *extract() { console.log('hello'); yield [{ id: 1 }]; } },
  }`);
  const run = await p.run();
  expect(run.entities.map(({ error }) => error?.name)).toEqual([
    'WorkerCrashError',
    'RangeError',
    undefined,
  ]);
  expect(p.log).toContain('bronze:fine: hello');
});

test('a paged extractor that is killed at every page loses and repeats no row', async () => {
  const p = new Project(`
    retry: { attempts: 7, baseWaitSeconds: 0 },
    bronze: { a: { ${IDS}, step: { maxPages: 2 }, async *extract({ cursor = 0, attempt }) {
      for (let page = cursor; page <= 5; page++) {
        if (page === attempt - 1) process.kill(process.pid, 'SIGKILL');
        if (page < 5) yield { rows: [{ id: page * 2 + 1 }, { id: page * 2 + 2 }], cursor: page + 1 };
      }
    } } }`);
  expect((await p.load()).of('bronze:a')).toMatchObject({ attempts: 7, rowsWritten: 10 });
  expect(await p.column('select id from bronze.a')).toEqual(range(10));
});

describe.each([
  ['SIGKILL', ['run', '--resume', 'last']],
  ['SIGKILL', ['redrive', 'last']],
  ['SIGINT', ['run', '--resume', 'last']],
])('after %s', (signal, goOn) => {
  test(`the workers are gone, and ${goOn.join(' ')} finishes the run`, async () => {
    const p = new Project(`
      maxConcurrency: 1,
      bronze: {
        a: { ${IDS}, async *extract() { yield [{ id: 1 }]; } },
        b: { ${IDS}, async *extract() {
          if (!fs.existsSync(here + 'pid')) { fs.writeFileSync(here + 'pid', String(process.pid)); for (;;); }
          yield [{ id: 2 }];
        } },
      },
      silver: { c: { sql: 'select id from bronze.a union all select id from bronze.b', rules: 'unchecked' } }`);
    const { child, ended } = p.start('run');
    const worker = Number(await until(() => p.read('pid')));
    expect((await p.cli('show', 'last', '--json')).json().status).toBe('running');
    child.kill(signal);
    const stopped = await ended;
    await until(() => !isAlive(worker));
    if (signal === 'SIGINT')
      expect(stopped).toMatchObject({
        code: 130,
        stdout: expect.stringContaining('steplake run --resume'),
      });
    expect((await p.cli('show', 'last', '--json')).json().status).toBe('aborted');

    const resumed = await p.cli(...goOn, '--json');
    expect(resumed.code).toBe(0);
    expect(Object.values(indexed(resumed.json()).states)).toEqual([
      'skipped (checkpoint)',
      'succeeded',
      'succeeded',
    ]);
    expect(await p.column('select id from silver.c')).toEqual([1, 2]);
  });
});
