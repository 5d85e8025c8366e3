import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { formatHealth } from '../../cli/display/health.ts';
import { healthAttention } from '../../ops/health-attention.ts';
import { concernsIn } from '../../ops/health-concerns.ts';
import { at, gauge, readings, Station } from '../support/feeds.ts';

async function attention(station: Station, polls = false) {
  const plan = await station.deployment.plan();
  return healthAttention(await station.health(), plan, { flags: ' --stage dev', polls });
}

function wait(minutes: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + minutes * 60_000 });
  onTestFinished(() => void vi.useRealTimers());
}

test('a project that never ran needs no attention', async () => {
  expect(await attention(new Station({ sources: { a: gauge() } }))).toEqual([]);
});

describe('freshness', () => {
  const watched = () =>
    new Station({}, { feeds: undefined, bronze: { freshness: { errorAfterMinutes: 2 } } });

  test('a table goes stale while nothing runs', async () => {
    const station = watched().deliver(readings('a', 0, 1));
    await station.load();
    expect(await attention(station)).toEqual([]);

    wait(4);
    const health = await station.health();
    expect(health.freshness).toMatchObject([{ status: 'error' }]);
    expect(health.freshness[0].ageMinutes).toBeGreaterThanOrEqual(4);
    expect(concernsIn(health, 'red')).toContain('bronze:readings is past its error age');
    expect(await attention(station)).toMatchObject([
      {
        level: 'error',
        about: 'freshness',
        entity: 'bronze:readings',
        steps: [{}, { command: 'steplake run --stage dev' }],
      },
    ]);
  });

  test('data counts that a run has loaded without measuring it', async () => {
    const freshness = { column: 'timestamp_utc', warnAfterMinutes: 10 };
    const station = new Station({}, { feeds: undefined, bronze: { freshness } });
    await station.deliver(readings('a', 0, 1)).load();
    expect((await station.health()).freshness).toMatchObject([{ status: 'warning' }]);
    station.deliver([{ source_id: 'a', timestamp_utc: new Date().toISOString(), value: 1 }]);
    await station.load({ select: ['readings'] });
    expect((await station.health()).freshness).toMatchObject([{ status: 'fresh' }]);
  });

  test('ages that a run measured as of another time say so', async () => {
    const station = watched();
    const health = await station.tick(1, readings('a', 0, 1));
    expect(health).toMatchObject({ freshness: [{ status: 'fresh' }], freshnessFixedAt: at(1) });
    expect(await attention(station)).toMatchObject([
      { level: 'warning', title: expect.stringContaining(`counted to ${at(1)}`) },
    ]);
  });
});

describe('feeds', () => {
  const fetchRange = () => readings('c', 5, 15, (minute) => (minute === 8 ? 9 : 1 + minute / 100));
  const pond = (c, rest = {}) =>
    new Station({ sources: { a: gauge(), b: gauge(), c: gauge({ type: 'flow', ...c }) }, ...rest });

  test.each([
    [{ fetchRange }, 'a backfill will fetch the gap by itself', 'completed', undefined],
    [
      { fetchRange, band: 'low' },
      'will wait for approval, because it had low confidence',
      'awaiting-approval',
      'approve',
    ],
    [{ fetchRange, grade: 'C' }, 'will wait for review', 'in-review', 'show'],
    [{}, 'No backfill will follow', 'awaiting-approval', 'reject'],
  ])(
    'a silent source is told once, with what then becomes of its gap: %#',
    async (c, outlook, status, next) => {
      const station = pond({ owner: 'hydrology', ...c });
      await station.tick(15, readings('a b', 0, 15), readings('c', 0, 5));
      const items = await attention(station);
      expect(items.map(({ title }) => title)).toEqual([
        `c has been silent since ${at(4)}`,
        'Alerts on flow are suspended',
      ]);
      expect(items[0].details.join(' ')).toContain(outlook);
      expect(items[0].steps).toEqual([{ why: expect.stringContaining('Ask hydrology to check') }]);

      const { backfills } = await station.tick(20, readings('a b c', 15, 20));
      expect(backfills).toMatchObject([{ status }]);
      const commands = (await attention(station)).map(
        ({ steps }) => steps.find(({ command }) => command)?.command,
      );
      expect(commands.filter(Boolean)).toEqual([
        'steplake sources validate --stage dev c',
        ...(next ? [`steplake backfill ${next} --stage dev ${backfills[0].id}`] : []),
      ]);
    },
  );

  test('a poll is announced only where one will be made', async () => {
    const station = pond({});
    await station.tick(15, readings('a b c', 0, 5));
    const [[local], [deployed]] = [await attention(station), await attention(station, true)];
    expect(deployed.details.join()).toContain('The next poll is due');
    expect(local.details.join()).not.toContain('poll');
    expect(local.steps.at(-1).command).toBe(
      'steplake run --stage dev --select +health:feeds --poll',
    );
  });

  test('an alert that a backfill finds is named with its time, for a day', async () => {
    const alerts = { flood: { type: 'flow', when: 'value > 5', severity: 'critical' } };
    const station = pond({ fetchRange, band: 'medium' }, { alerts });
    await station.tick(15, readings('a b', 0, 15), readings('c', 0, 5));
    const health = await station.tick(20, readings('a b c', 15, 20));
    expect(health.missedAlerts).toMatchObject([
      { rule: 'flood', severity: 'critical', at: at(8), value: 9, source: 'c', foundAt: at(20) },
    ]);
    const printed = formatHealth(health, await attention(station));
    expect(printed).toContain(`Alert flood (critical severity) was missed at ${at(8)}`);
    expect(printed).toMatch(/^c +flow .* low confidence/m);
    expect(printed).not.toMatch(/\blow\b(?! confidence)/);

    const plan = await station.deployment.plan();
    const later = healthAttention({ ...health, asOf: at(20 + 24 * 60) }, plan, {
      flags: '',
      polls: false,
    });
    expect(later.map(({ title }) => title)).toEqual(['c is flagged']);
  });
});
