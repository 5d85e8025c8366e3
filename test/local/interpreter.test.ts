import { expect, test } from 'vitest';
import { Project, pull } from '../support/project.ts';

const withProcess = (Process) =>
  new Project(
    { bronze: { a: pull(() => [1]) } },
    { intercept: (handlers) => ({ ...handlers, Process }) },
  );

test('a payload over 256 KiB fails the execution, as on AWS', async () => {
  const p = withProcess(async ({ state }) => ({ ...state, padding: 'x'.repeat(256 * 1024) }));
  expect(await p.run()).toMatchObject({
    status: 'failed',
    error: { name: 'States.DataLimitExceeded' },
  });
});

test('so does the 25,000th history event, after which only a resume goes on', async () => {
  const p = withProcess(({ state }) => new Promise((resolve) => setImmediate(resolve, state)));
  expect((await p.run()).error.message).toContain('25000 history events');
  await expect(p.redrive()).rejects.toThrow('steplake run --resume');
});
