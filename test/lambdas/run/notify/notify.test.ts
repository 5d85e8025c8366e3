import { expect, test } from 'vitest';
import { aftermathHandler } from '../../../../lambdas/handlers/aftermath.ts';
import { LIGHT_WIRING } from '../../../../lambdas/worker/light-wiring.ts';
import { gate, until } from '../../../support/faults.ts';
import { fail, Project, pull } from '../../../support/project.ts';

function mendable() {
  const broken = new Set(['a', 'b']);
  const source = (name: string) => pull(() => (broken.has(name) ? fail(`${name} is down`) : [1]));
  const project = new Project({ bronze: { a: source('a'), b: source('b') } });
  const letters = async (...args: string[]) =>
    (await project.cli('dlq', ...args, '--json'))
      .json()
      .map(({ entity, error }) => `${entity}: ${error.message}`);
  return { project, broken, letters };
}

test('a dead letter stays until a run that did its work has succeeded', async () => {
  const { project, broken, letters } = mendable();
  await project.run({ select: ['a'] });
  const refresh = await project.run({ select: ['b'], mode: 'full-refresh' });
  broken.clear();
  await project.load({ mode: 'validate' });
  expect(await letters()).toEqual(['bronze:a: a is down', 'bronze:b: b is down']);
  await project.load();
  expect(await letters()).toEqual(['bronze:b: b is down']);
  // Listing has left the mended letter in the queue.
  expect((await project.cli('dlq')).stderr).toContain('have resolved 1 dead letter');
  expect((await project.cli('dlq', 'clear')).stderr).toBe('Cleared 1 dead letter.\n');
  expect(await letters('clear', refresh.runId)).toEqual([]);
});

test('an aborted execution is announced once, though its event comes twice, and its follower starts', async () => {
  const [held, stop] = [gate(), new AbortController()];
  let begun = false;
  const project = new Project({
    bronze: {
      a: pull(async () => {
        begun = true;
        await held.opened;
        return [];
      }),
    },
  });
  const running = project.run({}, stop.signal);
  await until(() => begun);
  const { ledger, executions } = project.deployment;
  const lease = { partition: 'pipeline', id: 'lease' };
  const { value, revision } = await ledger.get(lease);
  await ledger.compareAndSet(lease, revision, {
    ...value,
    waiting: [{ source: 'landing', options: {} }],
  });
  stop.abort();
  held.open();
  const { runId } = await running;

  const [sent, started] = [[], new Set()];
  const note = async (message) => void sent.push(message);
  const aftermath = aftermathHandler({
    plan: await project.deployment.plan(),
    ledger,
    log: () => {},
    ...LIGHT_WIRING,
    executions: {
      describe: (id) => executions.describe(id),
      start: async (name) => started.add(name),
    },
    outbox: {
      commandFlags: '',
      alert: note,
      runFinished: note,
      register: async () => {},
      measure: () => {},
    },
  });
  const event = { detail: { executionArn: runId, name: runId, input: '{}' } };
  await aftermath(event, {});
  await aftermath(event, {});
  expect(sent).toMatchObject([
    { id: `${runId}/1/failed`, text: `Run ${runId} of test was aborted.` },
    { id: `${runId}/1/finished`, status: 'aborted' },
  ]);
  expect(started.size).toBe(1);
});
