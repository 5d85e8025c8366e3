import { describe, expect, test, vi } from 'vitest';
import type { RunRecord } from '../../lambdas/ledger/records.ts';
import { RunRecords } from '../../lambdas/ledger/run-records.ts';
import { decideBackfills, listBackfills, showBackfill } from '../../ops/backfills.ts';
import { listDeadLetters, resumeDeadLetters, sweepDeadLetters } from '../../ops/dead-letters.ts';
import { listSources } from '../../ops/sources.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { completeId } from '../../pipeline/id-prefix.ts';
import { at, gauge, readings, Station } from '../support/feeds.ts';
import { Project } from '../support/project.ts';

test('an exact id wins, a unique prefix is completed, and an ambiguous or empty one is refused', () => {
  const ids = ['ab', 'abc', 'abd', 'xyz', 'xyz'];
  expect(['ab', 'x', 'q'].map((id) => completeId('run', id, ids))).toEqual(['ab', 'xyz', 'q']);
  expect(() => completeId('run', 'a', ids)).toThrow('begins with a: ab, abc, abd.');
  expect(() => completeId('run', '', ['only'])).toThrow('The id of the run is empty.');
});

describe('a run', () => {
  async function ledgerWith(runs: [string, string][]) {
    const { ledger } = new Project({}).deployment;
    await Promise.all(
      runs.map(([runId, startedAt]) =>
        new RunRecords(ledger, runId).createRun({ runId, startedAt } as RunRecord),
      ),
    );
    const find = async (id: string) => (await RunRecords.find(ledger, id)).runId;
    return { ledger, find };
  }

  test("is found by a prefix, but not in an execution's input", async () => {
    const { ledger, find } = await ledgerWith([
      ['nightly', '2026-01-01'],
      ['nightly-2', '2026-01-02'],
    ]);
    const list = vi.spyOn(ledger, 'list');
    expect(await find('nightly')).toBe('nightly');
    expect(list).not.toHaveBeenCalled();
    expect(await find('nightly-')).toBe('nightly-2');
    expect(list).toHaveBeenCalledTimes(1);
    await expect(find('n')).rejects.toThrow('nightly-2, nightly');
    await expect(find('x'.repeat(5000))).rejects.toThrow('There is no run');
    await expect(RunRecords.open(ledger, 'nightly-')).rejects.toThrow('There is no run nightly-.');
  });

  test('older than the latest thousand is found by its date, in two bounded reads', async () => {
    const { ledger, find } = await ledgerWith([
      ['old-name', '2026-01-30T00:00:00Z'],
      ['20260131-060000-aaaaaa', '2026-01-31T06:00:00Z'],
      ['20260131-070000-bbbbbb', '2026-01-31T07:00:00Z'],
      ...Array.from({ length: 999 }, (_, n): [string, string] => [`r${n}`, '2026-02-01T00:00:00Z']),
    ]);
    const list = vi.spyOn(ledger, 'list');
    expect(await find('20260131-06')).toBe('20260131-060000-aaaaaa');
    expect(list.mock.calls.map(([, , options]) => options.limit)).toEqual([1000, 1000]);
    // Only one of the two is among the latest thousand.
    await expect(find('20260131')).rejects.toThrow('More than one run');
    await expect(find('old')).rejects.toThrow('There is no run old.');
    expect(await find('old-name')).toBe('old-name');
  });

  test('is resumed by a prefix, and its dead letters are resumed and cleared by one', async () => {
    const extract = () => {
      throw new PermanentError('closed');
    };
    const p = new Project({
      bronze: { a: { extract, columns: { id: 'bigint' }, rules: 'unchecked' } },
    });
    const { runId } = await p.run();
    const prefix = runId.slice(0, -2);
    expect(await p.run({ resume: prefix })).toMatchObject({ runId, pass: 2 });
    await expect(p.run({ resume: '' })).rejects.toThrow(/resume/);
    const resume = vi.fn(async (_id: string) => 'continue' as const);
    await resumeDeadLetters(p.deployment, prefix, resume);
    expect(resume.mock.calls).toEqual([[runId]]);
    await expect(sweepDeadLetters(p.deployment, '')).rejects.toThrow('is empty');
    await expect(sweepDeadLetters(p.deployment, 'nope')).rejects.toThrow('There is no run nope');
    expect((await listDeadLetters(p.deployment)).letters).not.toEqual([]);
    expect((await sweepDeadLetters(p.deployment, prefix)).letters).toEqual([]);
  });
});

test('sources are listed before and after a run, and a gap backfill is found by a prefix', async () => {
  const station = new Station({ sources: { a: gauge(), b: gauge(), c: gauge() } }).deliver(
    readings('a b', 0, 35),
    readings('c', 0, 10),
    readings('c', 30, 35),
  );
  const { deployment } = station;
  const listed = async () => (await listSources(deployment)).sources;
  expect(await listed()).toMatchObject(['a', 'b', 'c'].map((id) => ({ id, checked: false })));
  const [{ id }] = (await station.tick(35)).backfills;
  expect((await listed())[0]).toMatchObject({ id: 'a', checked: true, lastReadingAt: at(34) });

  const reject = (...ids: string[]) =>
    decideBackfills(deployment, 'reject', ids, { by: 'tester', at: at(99) });
  expect((await showBackfill(deployment, id.slice(0, 5), 1)).backfill.id).toBe(id);
  await expect(reject(id, 'nope')).rejects.toThrow('There is no backfill nope');
  expect(await listBackfills(deployment, {})).toHaveLength(1);
  expect(await reject(id.slice(0, 5))).toMatchObject([{ backfill: { id, status: 'rejected' } }]);
});
