import { expect, test } from 'vitest';
import { formatTime } from '../../cli/display/format.ts';
import { Project, pull } from '../support/project.ts';

test('the history says when a run began, and that validation stored nothing', async () => {
  const rules = { small: { sql: 'id < 100' } };
  const ids = Array.from({ length: 100 }, (_, index) => index + 1);
  const p = new Project({ bronze: { a: pull(() => ids, { rules }) } });
  await p.load({ mode: 'validate' });
  const first = await p.load();
  const resumed = await p.load({ resume: first.runId });

  const [run, validation] = (await p.cli('runs', '--json')).json();
  expect(run).toMatchObject({ runStartedAt: first.asOf, startedAt: resumed.startedAt });
  expect(validation.totals).toMatchObject({
    rowsRead: 100,
    rowsWritten: 0,
    rowsQuarantined: 0,
    wouldWrite: 99,
    wouldQuarantine: 1,
  });
  const { stdout } = await p.cli('runs');
  expect(stdout).toContain(formatTime(first.asOf));
  expect(stdout).toMatch(/validate.* 0 +0\n/);
  expect(
    await p.values(`select mode, sum(rows_written), sum(rows_quarantined), sum(would_write),
      count(distinct run_started_at) from ops.runs group by 1`),
  ).toEqual([
    ['incremental', 99, 1, null, 1],
    ['validate', 0, 0, 99, 1],
  ]);
});
