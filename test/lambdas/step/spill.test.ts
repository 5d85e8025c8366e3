import { expect, test } from 'vitest';
import { setVariable } from '../../support/faults.ts';
import { Project, pull } from '../../support/project.ts';

test('an aggregate larger than memory spills', async () => {
  // DuckDB gets 100 MiB, and the groups take over 200.
  setVariable('STEPLAKE_WORKER_MEMORY_MIB', '250');
  const groups = "select repeat('x', 100) || range as text from range(2000000) group by 1";
  const project = new Project(
    `gold: { a: { sql: "select count(*) as n, max(length(text)) as longest from (${groups})", rules: 'unchecked' } }`,
  );
  await project.load();
  expect(await project.values('select n, longest from gold.a')).toEqual([[2_000_000, 107]]);
});

test('a full disk names the setting to raise, and points to engines', async () => {
  const project = new Project({ bronze: { a: pull(() => [1]) } });
  const full = Object.assign(new Error('ENOSPC: no space left on device, write'), {
    code: 'ENOSPC',
  });
  project.wrapLake = (lake) =>
    Object.assign(Object.create(lake), { upload: () => Promise.reject(full) });
  expect((await project.run()).of('bronze:a').error.message).toMatch(
    /Raise the worker's ephemeralStorageSize.*give it labels/,
  );
});
