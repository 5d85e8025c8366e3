import { describe, expect, test } from 'vitest';
import { skipFile } from '../../../lambdas/sources/files/skip-file.ts';
import { files, Project, pull, range, sql } from '../../support/project.ts';

const COLUMNS = { id: 'bigint', amount: 'decimal(6,2)' };
const csv = (good: number, bad: number) =>
  ['id,amount', ...range(good).map((id) => `${id},1`), ...range(bad).map((id) => `${id},-1`)].join(
    '\n',
  );
const orders = (options = {}) => ({
  bronze: { orders: files(COLUMNS, { rules: { paid: 'amount >= 0' }, ...options }) },
});

describe('row rules', () => {
  test('a failing row is quarantined with its raw values, origin, run and every reason', async () => {
    const rules = { has_id: 'id is not null', paid: 'amount >= 0 -- refunds come separately' };
    const p = new Project(orders({ rules, threshold: 0 })).land({
      'a.csv': 'id,amount\n1,5\n,-01.50\n3,\n4,free\n',
    });
    const run = await p.load();
    expect(run.of('bronze:orders')).toMatchObject({
      rowsRead: 4,
      rowsWritten: 1,
      rowsQuarantined: 3,
      passRate: 25,
    });
    expect(
      await p.values('select id, amount, _reasons, _origin, _run_id from quarantine.bronze_orders'),
    ).toEqual([
      ['3', null, ['paid'], 'a.csv', run.runId],
      ['4', 'free', ['amount: not a number', 'paid'], 'a.csv', run.runId],
      [null, '-01.50', ['has_id', 'paid'], 'a.csv', run.runId],
    ]);
  });

  test('a rule that throws on a row fails that row alone', async () => {
    const p = new Project({
      silver: {
        a: sql("select unnest(['1', 'x']) as s", { rules: { number: 's::int > 0' }, threshold: 0 }),
      },
    });
    await p.load();
    expect(await p.column('select s from silver.a')).toEqual(['1']);
    expect(await p.values('select s, _reasons from quarantine.silver_a')).toEqual([
      ['x', ['number']],
    ]);
  });

  test('a rule may read another entity whole, which then runs first', async () => {
    const known = { rules: { known: 'id in (select id from silver.ids)' }, threshold: 0 };
    const p = new Project({
      bronze: { a: pull(() => [1, 2], known) },
      silver: { ids: sql('select 2 as id') },
    });
    await p.load();
    expect(await p.column('select id from bronze.a')).toEqual([2]);
  });

  test('a warning rule lets its rows through, and says so', async () => {
    const p = new Project(
      orders({ rules: { paid: { sql: 'amount >= 0', severity: 'warn' } } }),
    ).land({ 'a.csv': csv(1, 2) });
    expect((await p.load()).of('bronze:orders')).toMatchObject({
      quality: 'warning',
      rowsWritten: 3,
      warnings: ['2 rows broke the warning rule paid.'],
    });
  });
});

describe('thresholds', () => {
  test.each([
    ['default', [95, 98, 99]],
    ['strict', [99, 99.5, 99.9]],
    ['loose', [80, 85, 90]],
    [{ silver: 50 }, [95, 50, 99]],
  ])('%j passes at exactly %j, and fails one row below', async (thresholds, rates) => {
    const rules = (passing) => ({ rules: { ok: `id <= ${passing}` } });
    const pair = (make, rate) => ({
      at: make(rules(rate * 10)),
      below: make(rules(rate * 10 - 1)),
    });
    const derived = (options) => sql('select range + 1 as id from range(1000)', options);
    const p = new Project({
      thresholds,
      bronze: pair((options) => pull(() => range(1000), options), rates[0]),
      silver: pair(derived, rates[1]),
      gold: pair(derived, rates[2]),
    });
    expect(Object.values((await p.run()).states)).toEqual(
      Array(3).fill(['succeeded', 'failed']).flat(),
    );
  });

  test('below it nothing is published or consumed, and the message gives the evidence and ways out', async () => {
    const p = new Project(orders()).land({ 'good.csv': csv(6, 0), "it's bad.csv": csv(1, 3) });
    const failed = (await p.run()).of('bronze:orders');
    expect(failed).toMatchObject({
      rowsRead: 10,
      rowsWritten: 0,
      rowsQuarantined: 0,
      passRate: 70,
      quality: 'failed',
    });
    for (const part of [
      '70% of rows passed (7 of 10), below the threshold of 95%',
      'paid: 3 rows, such as\n    {"id":"1","amount":"-1"}',
      "it's bad.csv: 3 of 4 rows failed",
      'fix the file',
      "steplake skip bronze:orders 'it'\\''s bad.csv'",
      'steplake run --accept-below-threshold bronze:orders',
    ]) {
      expect(failed.error.message).toContain(part);
    }
    expect(await p.version('bronze:orders')).toBe(-1);

    p.land({ "it's bad.csv": csv(4, 0) });
    expect((await p.load({ resume: 'last' })).of('bronze:orders').rowsWritten).toBe(10);
  });

  test('a skipped file is recorded, and stays out until its content changes', async () => {
    const p = new Project(orders()).land({ 'good.csv': csv(2, 0), 'x/bad.csv': csv(0, 3) });
    await skipFile(p.deployment, (await p.deployment.plan()).entities[0], 'bad.csv');
    expect((await p.load()).of('bronze:orders')).toMatchObject({
      rowsWritten: 2,
      skippedFiles: ['x/bad.csv'],
    });
    await p.load({ mode: 'validate' });
    p.land({ 'x/bad.csv': csv(0, 3) });
    expect((await p.load({ mode: 'full-refresh' })).of('bronze:orders').rowsWritten).toBe(2);
    p.land({ 'x/bad.csv': csv(3, 0) });
    expect((await p.load()).of('bronze:orders')).toMatchObject({
      rowsWritten: 3,
      skippedFiles: undefined,
    });
  });

  test('accepting a low rate is recorded, and holds for that run alone', async () => {
    const p = new Project(orders()).land({ 'a.csv': csv(1, 1) });
    await p.load({ acceptBelowThreshold: ['orders'] });
    expect(
      await p.values(
        'select rows_written, rows_quarantined, quality, accepted_below_threshold from ops.runs',
      ),
    ).toEqual([[1, 1, 'warning', true]]);
    expect((await p.land({ 'b.csv': csv(1, 1) }).run()).status).toBe('failed');
  });
});

describe('table rules', () => {
  const withRules = (tableRules) => ({
    bronze: { parents: pull(() => [1, 2]) },
    silver: { a: sql('from (values (1, 1), (1, null), (3, null)) as t(id, n)', { tableRules }) },
  });

  test.each([
    [{ unique: 'id' }, '{"id":1,"rows":2}', { unique: ['id', 'n'] }],
    [{ rowCount: { min: 4 } }, '"rows":3', { rowCount: { min: 3, max: 3 } }],
    [
      { nullRatio: { column: 'n', max: 0.5 } },
      '"nulls":2',
      { nullRatio: { column: 'n', max: 0.7 } },
    ],
    [
      { references: { column: 'id', table: 'bronze.parents' } },
      '{"id":3}',
      { references: { column: 'n', table: 'bronze.parents', to: 'id' } },
    ],
    [
      { sql: 'select id from silver.a where id > 2' },
      '{"id":3}',
      { sql: 'from silver.a where id > 3;' },
    ],
  ])('%j stops the publish, naming %s', async (broken, evidence, holding) => {
    const p = new Project(withRules({ check: broken }));
    const failed = (await p.run()).of('silver:a');
    expect(failed).toMatchObject({
      quality: 'failed',
      error: { name: 'TableRuleError', message: expect.stringContaining(evidence) },
    });
    expect(await p.version('silver:a')).toBe(-1);

    p.define(withRules({ holding, soft: { ...broken, severity: 'warn' } }));
    expect((await p.load()).of('silver:a')).toMatchObject({
      quality: 'warning',
      warnings: [expect.stringContaining('soft')],
    });
  });

  test('they see the stored rows together with the new ones', async () => {
    const p = new Project({
      bronze: { a: pull(() => [1], { tableRules: { once: { unique: 'id' } } }) },
    });
    expect((await p.load()).of('bronze:a').quality).toBe('passed');
    expect((await p.run()).of('bronze:a').error.name).toBe('TableRuleError');
  });
});
