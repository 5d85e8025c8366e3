import { describe, expect, it } from 'vitest';
import { approveBackfill, rejectBackfill } from '../../../../lambdas/tasks/health/decisions.ts';
import { Journal } from '../../../../lambdas/tasks/health/journal.ts';
import { PermanentError } from '../../../../pipeline/errors.ts';
import { at, gauge, readings, Station, wavering } from '../../../support/feeds.ts';
import { fail, sql } from '../../../support/project.ts';

const minuteOf = (time: Date) => (time.getTime() - Date.parse(at(0))) / 60_000;
const logged = ({ sourceId, from, to }) => readings(sourceId, minuteOf(from), minuteOf(to));
const DECISION = { by: 'tester', at: at(999) };
const BACKFILLED = 'select count(*) from bronze.readings where _backfill is not null';

/** Source c is silent from minute 10 up to minute 30. */
function outage(source = {}, feeds = {}, rest = {}) {
  const sources = {
    a: gauge({ type: 'air' }),
    b: gauge({ type: 'air' }),
    c: gauge({ fetchRange: logged, ...source }),
  };
  return new Station({ sources, ...feeds }, rest).deliver(
    readings('a b', 0, 35),
    readings('c', 0, 10),
    readings('c', 30, 35),
  );
}

describe('a backfill', () => {
  it('logs its intent first, passes the rules, settles conflicts, and reaches later layers in the same run', async () => {
    let intent = [];
    const fetchRange = async function* (context) {
      intent = await station.column(`select detail from ops.provenance where kind = 'backfill'`);
      yield logged(context).map(({ source_id: _id, ...row }, index) =>
        index === 0 ? { ...row, value: 500 } : row,
      );
      yield [
        ...readings('c', 9, 10),
        ...readings('c', 30, 31, () => 7),
        ...readings('c', 50, 51),
        ...readings('c', 15, 16),
      ];
    };
    const silver = {
      all: sql('from bronze.readings', {
        incremental: 'bronze.readings',
        write: { mode: 'append' },
      }),
    };
    const station = outage({ fetchRange }, {}, { silver });
    const { backfills, indicators } = await station.tick(35);

    expect(intent).toEqual([`c from ${at(10)} to ${at(30)}, triggered by the end of its silence`]);
    expect(backfills).toMatchObject([{ status: 'completed' }]);
    expect(backfills[0].result).toEqual({
      rows: 19,
      quarantined: 1,
      duplicates: 2,
      conflicts: 1,
      outside: 1,
      firstAt: at(11),
      lastAt: at(29),
      alertsFound: 0,
      conflictExamples: [{ at: at(30), kept: wavering(30), dropped: 7 }],
    });
    expect(indicators.backfillQueue).toBe('green');
    expect(
      await station.values(
        'select _backfill, source_id, count(*) from silver.all where _backfill is not null group by all',
      ),
    ).toEqual([[backfills[0].id, 'c', 19]]);
    expect(await station.column('select _origin from quarantine.bronze_readings')).toEqual([
      `backfill:${backfills[0].id}`,
    ]);
    expect(
      await station.column(`select detail from ops.provenance where kind = 'conflict'`),
    ).toEqual([expect.stringContaining('dropped 7')]);
  });

  it('reports missed high alerts as retroactive, and leaves the live view alone', async () => {
    const rule = (severity) => ({ type: 'level', when: 'value > 2.5', severity });
    const fetchRange = () =>
      readings('c', 10, 30, (minute) => (minute >= 22 && minute < 25 ? 3 : 1));
    const station = outage(
      { fetchRange },
      { alerts: { grave: rule('high'), slight: rule('medium') } },
    );
    await station.tick(35);
    expect(station.alerts.filter((alert) => alert.includes('value > 2.5'))).toEqual([
      expect.stringMatching(
        /^\(informational, retroactive\).*grave: level was 3 in the window from 2026-03-01T00:22/,
      ),
    ]);

    const health = await station.tick(36, readings('a b c', 35, 36));
    expect(station.alerts).toEqual([]);
    expect(health).toMatchObject({ alerts: [], sources: { c: { stale: false } } });
  });

  it.each([
    ['it had low confidence before the outage', { band: 'low' }, {}],
    ['the gap is longer than 0.25 h', {}, { thresholds: { backfill: { maxHours: 0.25 } } }],
  ])('waits for approval when %s', async (reason, source, feeds) => {
    const station = outage(source, feeds);
    const { backfills, indicators } = await station.tick(35);
    expect([backfills[0].status, backfills[0].reason, indicators.backfillQueue]).toEqual([
      'awaiting-approval',
      reason,
      'yellow',
    ]);
    expect(
      (await station.tick(35 + 241, readings('a b c', 35, 276))).indicators.backfillQueue,
    ).toBe('red');

    await approveBackfill(new Journal(station.deployment), backfills[0].id, DECISION);
    await station.tick(277);
    expect(await station.column(BACKFILLED)).toEqual([20]);
  });

  it.each([
    [approveBackfill, 20],
    [rejectBackfill, 0],
  ])('holds grade C rows for review', async (decide, rows) => {
    const station = outage({ grade: 'C' });
    const [{ id, status }] = (await station.tick(35)).backfills;
    expect([status, await station.column(BACKFILLED)]).toEqual(['in-review', [0]]);
    await decide(new Journal(station.deployment), id, DECISION);
    expect((await station.tick(36)).indicators.backfillQueue).toBe('green');
    expect(await station.column(BACKFILLED)).toEqual([rows]);
  });

  it('is closed when the readings land by themselves', async () => {
    const station = outage({ fetchRange: undefined });
    expect((await station.tick(35)).backfills).toMatchObject([
      { status: 'awaiting-approval', reason: 'the source has no fetchRange' },
    ]);
    expect((await station.tick(36, readings('c', 10, 20))).backfills).toMatchObject([
      { status: 'awaiting-approval' },
    ]);
    expect((await station.tick(37, readings('c', 20, 30))).backfills).toMatchObject([
      { status: 'filled' },
    ]);
  });

  it('tries a source three times a step and six a run, with growing waits, and again next run', async () => {
    let calls = 0;
    const fetchRange = (context) => (++calls <= 7 ? fail() : logged(context));
    const station = outage(
      { fetchRange },
      { thresholds: { reconnect: { baseWaitSeconds: 0.002, maxWaitSeconds: 0.02 } } },
    );
    const stepsAt = [];
    station.wrapLake = (lake) => stepsAt.push(calls) && lake;

    expect((await station.tick(35)).backfills).toMatchObject([{ status: 'queued' }]);
    expect([calls, stepsAt]).toEqual([6, [0, 0, 3]]);
    expect(station.entries.flatMap(({ waitSeconds }) => waitSeconds ?? [])).toEqual([
      0.002, 0.004, 0.008, 0.016, 0.02,
    ]);
    expect((await station.tick(36)).backfills).toMatchObject([{ status: 'completed' }]);
  });

  it.each([
    ['a PermanentError', () => Promise.reject(new PermanentError('No log.')), 'No log.'],
    ["another source's rows", () => readings('a', 10, 11), 'gave a row of a'],
    ['nothing', () => undefined, 'fetchRange returned undefined'],
  ])('goes back to waiting when fetchRange gives %s', async (_what, fetchRange, reason) => {
    expect((await outage({ fetchRange }).tick(35)).backfills).toMatchObject([
      { status: 'awaiting-approval', reason: expect.stringContaining(reason) },
    ]);
  });

  it('is refused whole by a table rule, and blocks nothing', async () => {
    const station = outage({}, {}, { bronze: { tableRules: { few: { rowCount: { max: 90 } } } } });
    expect((await station.tick(35)).backfills).toMatchObject([
      { status: 'rejected', reason: expect.stringContaining('few') },
    ]);
    await station.tick(36);
    expect(await station.column(BACKFILLED)).toEqual([0]);
  });

  it.each([[{ mode: 'full-refresh' }], [{ from: at(0), to: at(20) }]])(
    'enters again after %j, with no second fetch',
    async (options) => {
      let calls = 0;
      const fetchRange = (context) =>
        ++calls && [...logged(context), ...readings('c', 25, 26, () => 500)];
      const station = outage({ fetchRange }, {}, { bronze: { timeColumn: 'timestamp_utc' } });
      await station.tick(35);
      await station.load({ ...options, asOf: at(35) });
      expect([
        calls,
        await station.column(BACKFILLED),
        await station.column('select count(*) from quarantine.bronze_readings'),
      ]).toEqual([1, [20], [1]]);
    },
  );
});
