import { expect, test } from 'vitest';
import { RunRecords } from '../../../lambdas/ledger/run-records.ts';
import type { Continuer } from '../../../lambdas/run/services.ts';
import { gate, until } from '../../support/faults.ts';
import { fail, Project, pull, range, sql } from '../../support/project.ts';

const paged = (pages: number, beforePage = (_page: number) => {}) => ({
  ...pull(() => []),
  async *extract({ cursor = 0 }) {
    for (let page = cursor; page < pages; page++) {
      await beforePage(page);
      yield { rows: [{ id: page }], cursor: page + 1 };
    }
  },
  step: { maxPages: 1 },
});

async function executionsOf(project: Project) {
  const passes = await (await RunRecords.find(project.deployment.ledger, 'last')).passes();
  const ids = new Set(
    passes.flatMap((pass) =>
      [...(pass.formerOwners ?? []), pass].map(({ executionId }) => executionId),
    ),
  );
  return Promise.all([...ids].map((id) => project.deployment.executions.describe(id)));
}

test('a run that fills its history goes on as one pass, and its last execution can be redriven', async () => {
  let broken = true;
  const project = new Project(
    {
      bronze: {
        long: paged(20),
        flaky: pull(() => (broken ? fail() : [1]), { retry: { attempts: 9, baseWaitSeconds: 1 } }),
      },
      gold: { both: sql('select count(*) as n from bronze.long, bronze.flaky') },
    },
    { historyLimit: 120, skipWaits: true },
  );
  const run = await project.run();
  expect([run.pass, run.states]).toEqual([
    1,
    { 'bronze:long': 'succeeded', 'bronze:flaky': 'failed', 'gold:both': 'skipped (upstream)' },
  ]);
  expect([run.of('bronze:long'), run.of('bronze:flaky')]).toMatchObject([
    { attempts: 1, rowsWritten: 20 },
    { attempts: 9 },
  ]);
  expect(project.entries.flatMap(({ waitSeconds }) => waitSeconds ?? [])).toEqual(
    range(8, 0).map((n) => 2 ** n),
  );

  const executions = await executionsOf(project);
  expect(executions.length).toBeGreaterThan(2);
  expect(executions.map(({ status }) => status)).toEqual([
    ...Array(executions.length - 1).fill('SUCCEEDED'),
    'FAILED',
  ]);
  // Beyond the limit come only each item's last call, and the ending.
  expect(Math.max(...executions.map(({ historyEvents }) => historyEvents))).toBeLessThan(
    120 + 2 * 11 + 35,
  );

  broken = false;
  const redriven = await project.redrive(run.runId);
  expect([redriven.runId, redriven.states]).toEqual([
    run.runId,
    {
      'bronze:long': 'skipped (checkpoint)',
      'bronze:flaky': 'succeeded',
      'gold:both': 'succeeded',
    },
  ]);
  expect(await project.column('select n from gold.both')).toEqual([20]);
});

test('in a later execution it still holds the lease, shows as running, and can be stopped', async () => {
  const held = gate();
  let reached = false;
  const hold = (page: number) => {
    reached = page === 2;
    return reached ? held.opened : undefined;
  };
  const project = new Project({ bronze: { long: paged(4, hold) } }, { historyLimit: 1 });
  const running = project.run();
  await until(() => reached);
  expect((await executionsOf(project)).map(({ status }) => status)).toEqual([
    'SUCCEEDED',
    'SUCCEEDED',
    'RUNNING',
  ]);
  expect((await project.cli('show', '--json')).json().status).toBe('running');
  await expect(project.run()).rejects.toThrow('is still running');

  expect((await project.cli('stop', 'last')).stdout).toContain('Stopped run');
  held.open();
  expect((await running).status).toBe('aborted');
});

test('a handler that outlives its run starts no execution that nothing would play', async () => {
  let executions = undefined as Continuer;
  const intercept = (handlers, services) => {
    ({ executions } = services);
    return handlers;
  };
  const project = new Project({ bronze: { a: pull(() => [1]) } }, { intercept });
  await project.load();
  await expect(executions.continueIn('late', {})).rejects.toThrow('The run was stopped');
  expect(await project.deployment.executions.describe('late')).toBeUndefined();
});
