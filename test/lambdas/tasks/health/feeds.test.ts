import { describe, expect, it } from 'vitest';
import { validateSource } from '../../../../lambdas/tasks/health/decisions.ts';
import { Journal } from '../../../../lambdas/tasks/health/journal.ts';
import { feedsOf } from '../../../../pipeline/plan.ts';
import { at, gauge, readings, Station, wavering } from '../../../support/feeds.ts';
import { Project, range, sql } from '../../../support/project.ts';

const three = { a: gauge(), b: gauge(), c: gauge() };
const high = { too_high: { type: 'level', when: 'value > 2.5', severity: 'critical' } };
const signsOf = ({ sources }) =>
  Object.fromEntries(
    Object.entries(sources).flatMap(([id, { flags }]) =>
      flags.length > 0 ? [[id, flags.map(({ sign }) => sign).join()]] : [],
    ),
  );
const crossings = ({ watchdog }) =>
  watchdog.map(({ metric, subject, level }) => `${metric} ${subject} ${level}`);

async function validate(station: Station, id: string) {
  await validateSource(
    new Journal(station.deployment),
    feedsOf(await station.deployment.plan()),
    id,
    { by: 'tester', at: at(999) },
  );
  return station.health();
}

describe('the live view', () => {
  it('weighs sources by grade, and counts a slow one with its last value', async () => {
    const station = new Station({
      sources: {
        a: gauge(),
        b: gauge({ grade: 'C', band: 'low' }),
        slow: gauge({ grade: 'B', everySeconds: 600 }),
      },
    });
    const health = await station.tick(
      4,
      readings('a', 3, 4, () => 1),
      readings('b', 3, 4, () => 7),
      readings('slow', 0, 1, () => 4),
    );
    expect(health.types.level).toEqual({
      value: (3 * 1 + 7 + 2 * 4) / 6,
      windowStart: at(3),
      band: 'high',
      sources: ['a', 'b', 'slow'],
      alertsSuspended: false,
    });
    expect(Object.values(health.indicators)).toEqual(['green', 'green', 'green', 'green']);
    expect(health.current).toBe(true);
  });

  it('fires once an episode, across runs, and reports what it suppressed', async () => {
    const station = new Station({ sources: { a: gauge({ band: 'low' }) }, alerts: high });
    const surge = (minute) => wavering(minute) + (minute >= 5 && minute !== 20 ? 2 : 0);
    await station.tick(8, readings('a', 0, 8, surge));
    expect(station.alerts).toEqual([
      expect.stringMatching(/^\(critical\): too_high: level was 3.* from 2026-03-01T00:05/),
    ]);

    const health = await station.tick(18, readings('a', 8, 18, surge));
    expect(station.alerts).toEqual([]);
    expect(health.alerts).toEqual([
      { rule: 'too_high', severity: 'critical', since: at(5), confidence: 'low' },
    ]);
    expect(crossings(health)).toEqual(['suppressed-alerts too_high warning']);
    expect(health.indicators).toMatchObject({
      alertConfidence: 'red',
      fusionCompleteness: 'yellow',
    });

    await station.tick(23, readings('a', 18, 23, surge));
    expect(station.alerts).toEqual([expect.stringContaining('T00:21')]);
  });

  it('sees only what was there by the logical time, and looks back without changing the present', async () => {
    const station = new Station({ sources: three }).deliver(
      readings('a b', 0, 60),
      readings('c', 0, 20),
      readings('c', 40, 60),
    );
    expect((await station.tick(15)).sources.c).toMatchObject({
      online: true,
      stale: false,
      band: 'high',
    });
    await station.tick(60);
    await validate(station, 'c');
    const events = await station.query('from ops.provenance');

    const past = await station.tick(30);
    expect(past).toMatchObject({ asOf: at(30), current: false, sources: { c: { online: false } } });
    expect(station.alerts).toEqual([]);
    expect(await station.query('from ops.provenance')).toEqual(events);
    expect(signsOf(await station.tick(61))).toEqual({});
  });

  it('maps columns, allows for latency, and keeps odd ids as text', async () => {
    const id = 'o\'neil"; --';
    const station = new Station(
      {
        from: 'silver.mapped',
        columns: { source: 'Who', time: 'when', value: 'v' },
        latencySeconds: 600,
        sources: { [id]: gauge(), constructor: gauge() },
      },
      {
        silver: {
          mapped: sql(
            `select if(source_id = 'a', 'o''neil"; --', source_id) as who, timestamp_utc as "when", value::decimal(9, 5) as v from bronze.readings`,
          ),
        },
      },
    );
    const health = await station.tick(20, readings('a constructor', 0, 10));
    expect(health.types.level.sources).toEqual([id, 'constructor']);
  });
});

describe('outages', () => {
  it('demotes one silent source at five intervals, goes on, and trusts it again only when validated', async () => {
    const station = new Station({ sources: three });
    expect(
      (await station.tick(13, readings('a b', 0, 13), readings('c', 0, 10))).sources.c.online,
    ).toBe(true);
    expect(station.alerts).toEqual([expect.stringMatching(/^\(high\): c has sent nothing/)]);

    const during = await station.tick(14, readings('a b', 13, 14));
    expect(during.sources.c).toMatchObject({ online: false, band: 'medium' });
    expect(during.types.level).toMatchObject({
      band: 'high',
      sources: ['a', 'b'],
      windowStart: at(13),
    });
    expect(during.indicators.sourceCoverage).toBe('yellow');
    expect(station.alerts).toEqual([
      expect.stringMatching(/^\(medium\): c fell silent.*more closely/),
    ]);
    await expect(validate(station, 'c')).rejects.toThrow('c is still silent');

    expect(
      (await station.tick(20, readings('a b', 14, 20), readings('c', 18, 20))).sources.c,
    ).toMatchObject({ online: true, band: 'medium' });
    expect((await validate(station, 'c')).sources.c).toMatchObject({
      band: 'high',
      validated: { by: 'tester', at: at(999) },
    });
    expect(
      await station.query(
        `select previous, current, decided_by from ops.provenance where subject = 'c' and kind = 'band' order by seq`,
      ),
    ).toEqual([
      { previous: null, current: 'high', decided_by: null },
      { previous: 'high', current: 'medium', decided_by: null },
      { previous: 'medium', current: 'high', decided_by: 'tester' },
    ]);
  });

  it('lifts the flag of a source whose readings were only late', async () => {
    const station = new Station({ sources: three });
    expect(signsOf(await station.tick(20, readings('a b', 0, 20), readings('c', 0, 10)))).toEqual({
      c: 'silence',
    });
    expect(await station.tick(21, readings('a b', 20, 21), readings('c', 10, 21))).toMatchObject({
      sources: { c: { band: 'high', flags: [] } },
      backfills: [],
    });
  });

  it("stops a type's alerts when several are out and only low ones remain", async () => {
    const others = { x: gauge({ type: 'air' }), y: gauge({ type: 'air' }) };
    const station = new Station({
      sources: { ...three, c: gauge({ band: 'low' }), ...others },
      alerts: high,
    });
    const health = await station.tick(
      20,
      readings('a b', 0, 5),
      readings('x y', 0, 20),
      readings('c', 0, 20, (minute) => wavering(minute) + (minute > 15 ? 5 : 0)),
    );
    expect(health.types.level).toMatchObject({ band: 'low', alertsSuspended: true });
    expect(station.alerts).toContainEqual(
      '(high): 2 sources of level are out: a, b. Its alerts are suspended.',
    );
    expect(station.log).not.toContain('too_high:');
  });

  it('goes offline once, backs its polls off, and on recovery queues backfills and fires nothing of the past', async () => {
    const station = new Station({ sources: { a: gauge(), b: gauge() }, alerts: high });
    const good = await station.tick(10, readings('a b', 0, 10));
    const [waits, alerts] = [[], []];
    for (const minute of [12, 14, 16, 18, 23, 28]) {
      const health = await station.tick(minute);
      expect(health).toMatchObject({
        mode: 'offline',
        current: false,
        stale_since_utc: expect.any(String),
        types: { level: { value: good.types.level.value } },
      });
      waits.push((Date.parse(health.nextPollAt) - Date.parse(at(minute))) / 1000);
      alerts.push(...station.alerts);
    }
    expect(waits).toEqual([30, 60, 120, 240, 300, 300]);
    expect(alerts).toEqual([expect.stringMatching(/^\(high\): Connectivity is lost/)]);
    expect(await station.health()).toMatchObject({
      stale_since_utc: at(10),
      types: { level: { alertsSuspended: true, stale_since_utc: at(10) } },
      indicators: { fusionCompleteness: 'red' },
    });

    const buffered = readings('a', 10, 30, (minute) => wavering(minute) + (minute < 20 ? 5 : 0));
    const back = await station.tick(30, buffered, readings('b', 28, 30));
    expect(station.alerts).toEqual([
      expect.stringMatching(/^\(informational\): Readings are arriving again/),
    ]);
    expect(back).toMatchObject({
      mode: 'online',
      current: true,
      backfills: [{ source: 'b', from: at(10), to: at(28), trigger: 'the return of connectivity' }],
    });
    expect(signsOf(back)).toEqual({});
  });

  it('escalates when the pipeline itself fails, blames no source, and counts the refused rows', async () => {
    const station = new Station({ sources: three });
    await station.tick(10, readings('a b c', 0, 10));
    const run = await station
      .deliver(readings('a b c', 10, 30, (minute) => (minute % 2 ? 500 : wavering(minute))))
      .run({ asOf: at(30) });
    expect(run.states).toEqual({ 'bronze:readings': 'failed', 'health:feeds': 'succeeded' });
    expect(station.alerts).toEqual([
      expect.stringMatching(/^\(critical, escalated\): The pipeline failed/),
      '(high): bronze:readings rejected 50% of 60 rows.',
    ]);
    expect(await station.health()).toMatchObject({
      mode: 'failing',
      current: false,
      stale_since_utc: at(10),
      sources: { a: { online: true, band: 'high' } },
    });
  });

  it('is not current after a failed run that never judged the feeds', async () => {
    const station = new Station({ sources: three });
    await station.tick(10, readings('a b c', 0, 10));
    const { runId } = await station.land({ 'bad.csv': 'what\n1\n' }).run({ select: ['readings'] });
    expect(await station.health()).toMatchObject({
      current: false,
      whyNotCurrent: `run ${runId} failed without judging the feeds`,
    });
  });
});

describe('stale feeds', () => {
  const stuck = (times: number) => (minute) =>
    minute >= 30 - times ? 1.23456 + minute / 1e7 : wavering(minute);
  const frozen = (times: number) => (minute) => (minute >= 30 - times ? 1 : wavering(minute));
  const astray = (times: number) => (minute) => wavering(minute) + (minute >= 30 - times ? 2 : 0);
  const stalled = (times: number, seconds: number) =>
    range(times - 1).map((n) => ({
      source_id: 'c',
      timestamp_utc: at(29 + (n * seconds) / 60),
      value: wavering(29) + n / 100,
    }));
  const peers = [
    readings('a', 0, 30, (minute) => wavering(minute) + 0.05),
    readings('b', 0, 30, (minute) => wavering(minute) - 0.05),
  ];

  it.each([
    ['repeat', {}, readings('c', 0, 30, stuck(4)), readings('c', 0, 30, stuck(5))],
    [
      'flat',
      { ignore: ['repeat', 'divergence'] },
      readings('c', 0, 30, frozen(9)),
      readings('c', 0, 30, frozen(10)),
    ],
    [
      'stall',
      {},
      [readings('c', 0, 30), stalled(3, 7)].flat(),
      [readings('c', 0, 30), stalled(3, 5)].flat(),
    ],
    ['divergence', {}, readings('c', 0, 30, astray(4)), readings('c', 0, 30, astray(5))],
  ])('shows %s at its threshold, and not short of it', async (sign, options, short, enough) => {
    const feeds = { sources: { ...three, c: gauge({ owner: 'hydrology', ...options }) } };
    expect(signsOf(await new Station(feeds).tick(30, ...peers, short))).toEqual({});

    const station = new Station(feeds);
    const health = await station.tick(30, ...peers, enough);
    expect(signsOf(health)).toEqual({ c: sign });
    expect(health).toMatchObject({
      sources: { c: { online: true, stale: true, band: 'medium' } },
      types: { level: { sources: ['a', 'b'] } },
    });
    expect(station.alerts).toContainEqual(
      expect.stringMatching(/^\(medium, for hydrology\): c is stale.*steplake sources validate c$/),
    );
  });

  it('takes neither a quiet source, nor one with a single peer, nor a file sent three times for stale', async () => {
    const station = new Station({
      sources: {
        a: gauge(),
        b: gauge(),
        calm: gauge({ type: 'air', expectedVariance: 0.001, ignore: ['repeat'] }),
      },
    });
    const rows = [
      readings('a', 0, 30),
      readings('b', 0, 30, astray(10)),
      readings('calm', 0, 30, frozen(20)),
    ];
    const health = await station
      .deliver(...rows)
      .deliver(...rows)
      .tick(30, ...rows);
    expect(signsOf(health)).toEqual({});
    expect(crossings(health)).toContain('duplicates a critical');
  });

  it('sees a sign that spans runs, escalates for the only authority, and keeps the flag until it is validated', async () => {
    const station = new Station({
      sources: { a: gauge({ authoritative: true }), b: gauge() },
      alerts: high,
    });
    await station.tick(27, readings('a', 0, 27, stuck(5)), readings('b', 0, 27));
    const health = await station.tick(30, readings('a', 27, 30, stuck(5)), readings('b', 27, 30));
    expect(station.alerts).toEqual([
      expect.stringMatching(/^\(high, escalated\): a is stale/),
      '(high): Types with a stale source: 1 of 1.',
    ]);
    expect(health.sources.a.flags).toEqual([{ sign: 'repeat', since: at(25) }]);

    expect(signsOf(await station.tick(35, readings('a b', 30, 35)))).toEqual({ a: 'repeat' });
    await validate(station, 'a');
    expect(signsOf(await station.tick(36, readings('a b', 35, 36)))).toEqual({});
  });
});

describe('the watchdog', () => {
  it('warns of a thin feed, some rejects, some duplicates and conflicts', async () => {
    const station = new Station(
      { windowSeconds: 300, sources: { a: gauge(), thin: gauge({ type: 'air' }) } },
      { bronze: { threshold: 0 } },
    );
    const thin = readings('thin', 0, 30).filter((_row, minute) => minute % 5 === 4);
    const health = await station.tick(
      30,
      readings('a', 0, 30),
      thin,
      readings('a', 0, 3),
      readings('a', 10, 13, () => 9),
      readings('a', 20, 23, () => 500),
    );
    expect(crossings(health)).toEqual([
      'ingest-rate thin warning',
      'reject-rate bronze:readings warning',
      'duplicates a warning',
      'conflicts level warning',
    ]);
    expect(station.alerts).toEqual([]);
    expect(
      await station.column(`select detail from ops.provenance where kind = 'conflict'`),
    ).toEqual([expect.stringContaining(`3 timestamps from ${at(10)} to ${at(12)}`)]);
  });

  it('takes other thresholds', async () => {
    const station = new Station({
      sources: three,
      thresholds: { offline: { intervals: 20 }, ingestRate: { silentIntervals: 20 } },
    });
    expect(await station.tick(20, readings('a b', 0, 20), readings('c', 0, 10))).toMatchObject({
      sources: { c: { online: true } },
      watchdog: [{ level: 'warning' }],
    });
  });
});

describe('definitions', () => {
  it.each([
    [{ from: 'bronze.reading' }, /feeds.from.*Did you mean bronze.readings/s],
    [
      { alerts: { x: { type: 'lvl', when: 'true', severity: 'low' } } },
      /alerts.x.type.*Did you mean level/s,
    ],
    [
      { thresholds: { rejectPercent: { warning: 30 } } },
      /rejectPercent.*warning above its critical/s,
    ],
  ])('are refused when wrong: %j', async (change, message) => {
    await expect(new Station({ sources: three, ...change }).run()).rejects.toThrow(message);
  });

  it('are bound by check', async () => {
    const project = new Project(`
      bronze: { r: { files: '*', columns: { source_id: 'string', ts: 'timestamp', value: 'double' }, rules: 'unchecked' } },
      feeds: { from: 'bronze.r', sources: { a: ${JSON.stringify(gauge())} }, alerts: { x: { type: 'level', when: 'level > 1', severity: 'low' } } }`);
    const { code, stderr } = await project.cli('check');
    expect(code).toBe(2);
    expect(stderr).toMatch(
      /Alert x:.*has no column timestamp_utc. Name the right one in feeds.columns.time/s,
    );
  });
});

describe('freshness', () => {
  it('warns once, then fails the run, by the latest row that is not from the future', async () => {
    const freshness = { column: 'timestamp_utc', warnAfterMinutes: 10, errorAfterMinutes: 60 };
    const station = new Station({}, { feeds: undefined, bronze: { freshness } });
    const health = await station.tick(15, readings('a', 0, 6), readings('a', 9999, 10_000));
    expect(health.freshness).toEqual([
      { entity: 'bronze:readings', status: 'fresh', latestAt: at(5), ageMinutes: 10 },
    ]);

    await station.tick(16);
    expect(station.alerts).toEqual([
      expect.stringMatching(/^\(medium\): bronze.readings has no data after/),
    ]);
    await station.tick(17);
    expect(station.alerts).toEqual([]);

    const run = await station.run({ asOf: at(66) });
    expect([run.status, run.of('health:freshness').error.name]).toEqual([
      'failed',
      'StaleDataError',
    ]);
    expect((await station.health()).freshness[0].status).toBe('error');
  });

  it('goes by the last change of a table with no time column', async () => {
    const station = new Station(
      {},
      { feeds: undefined, bronze: { freshness: { warnAfterMinutes: 10 } } },
    );
    await station.tick(5, readings('a', 0, 1));
    expect((await station.tick(30)).freshness).toMatchObject([
      { status: 'warning', latestAt: at(5) },
    ]);
    expect((await station.tick(31, readings('a', 1, 2))).freshness).toMatchObject([
      { status: 'fresh' },
    ]);
  });
});
