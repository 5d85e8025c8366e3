import { expect, test } from 'vitest';
import { idOf, PERFORM } from '../support/effects.ts';
import { Project } from '../support/project.ts';

const refusal = (text: string) => ({ code: 2, stderr: expect.stringContaining(text) });

test.each([['init'], ['add', 'a'], ['drill']])(
  '%s refuses --stack in either place',
  async (...call) => {
    const p = new Project('');
    const refused = refusal(`${call[0]} works on the project's files on this machine`);
    expect(await p.cli(...call, '--stack', 'Prod')).toMatchObject(refused);
    expect(await p.cli('--stack', 'Prod', ...call)).toMatchObject(refused);
  },
);

test('an empty --stack does not mean the local project', async () => {
  expect(await new Project('').cli('runs', '--stack', '')).toMatchObject(
    refusal('--stack is empty'),
  );
});

test.each([
  '--from 2026-01-01 --to 2026-01-02',
  '--to 2026-01-02',
  'orders --select orders --from=2026-01-01',
])('backfill %s points to run --from', async (words) => {
  expect(
    await new Project('').cli('backfill', '--stage', 'dev', ...words.split(' ')),
  ).toMatchObject(refusal('steplake run --stage dev --from TIME --to TIME'));
});

test('commands default to the last run, and take a prefix of an id', async () => {
  const p = new Project(`
    bronze: { a: { extract: () => [[{ id: 1 }]], columns: { id: 'bigint' }, rules: 'unchecked' } },
    effects: { send: { sql: 'select distinct id from bronze.a', key: 'id', perform() {
      throw new steplake.PermanentError('closed');
    } } }`);
  const { runId } = await p.run(PERFORM);
  const prefix = runId.slice(0, -2);
  expect((await p.cli('stop', '--json')).json()).toMatchObject({ runId });
  expect((await p.cli('redrive', '--json')).json()).toMatchObject({ runId, pass: 2 });
  expect((await p.cli('show', prefix, '--json')).json()).toMatchObject({ runId });
  expect((await p.cli('restore', '--before', prefix, '-y', '--json')).json()).toMatchObject({
    before: runId,
  });
  expect(await p.cli('stop', '')).toMatchObject(refusal('The id of the run is empty'));
  expect(await p.cli('ui', '--run', '', '--out', 'page.html')).toMatchObject(refusal('is empty'));

  await p.run();
  const id = await idOf(p, 1);
  expect(await p.cli('effects', 'reopen', id, 'nope')).toMatchObject(refusal('nope is not known'));
  expect(
    (await p.cli('effects', 'reopen', id.slice(0, 4), '--by', 'ops', '--json')).json(),
  ).toEqual({
    reopened: [id],
  });
  expect((await p.cli('effects')).stdout).toContain(`${id} was reopened by ops`);
});

test('lineage takes a table, maintain needs one, and sources says that there are none', async () => {
  const p = new Project(`
    bronze: { a: { files: '*.csv', columns: { id: 'bigint', n: 'bigint' }, rules: 'unchecked' } },
    gold: { b: { sql: 'select id, n + 1 as m from bronze.a', rules: 'unchecked' } },
    checks: { positive: { sql: 'from gold.b where m < 0' } }`);
  expect((await p.cli('lineage', 'gold.b', '--json')).json()).toEqual([
    { column: 'gold.b.id', upstream: ['bronze.a.id'], downstream: [] },
    { column: 'gold.b.m', upstream: ['bronze.a.n'], downstream: [] },
  ]);
  expect((await p.cli('lineage', 'b')).stdout).toContain('gold.b.m\n\nComes from\n  bronze.a.n');
  expect(await p.cli('maintain', '--select', 'check:*')).toMatchObject(refusal('has no table'));
  await p.land({ 'a.csv': 'id,n\n1,1\n' }).load();
  expect((await p.cli('maintain', '--exclude', 'b', '--json')).json()).toMatchObject([
    { entity: 'bronze:a' },
  ]);
  expect(await p.cli('sources')).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('declares no feeds'),
  });
});
