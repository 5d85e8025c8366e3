import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runPipeline } from '../../local/index.ts';
import { Project } from '../support/project.ts';

const PIPELINE = `
  bronze: { orders: { files: '*.csv', columns: { id: 'bigint', amount: 'decimal(12,2)' }, rules: { paid: 'amount > 0' }, threshold: 50 } },
  gold: { revenue: { sql: 'select sum(amount) as total from bronze.orders', rules: 'unchecked' } }`;

test('given rows stand in for a source, meet its rules, and stay out of the real tables', async () => {
  const p = new Project(PIPELINE).land({ 'a.csv': 'id,amount\n1,1000\n' });
  const orders = [
    { id: 1, amount: '9.50' },
    { id: 2, amount: -1 },
  ];
  const { summary, query } = await runPipeline(p.path('pipeline.ts'), {
    sources: { orders },
    quiet: true,
  });
  expect(summary).toMatchObject({ status: 'succeeded', totals: { rowsQuarantined: 1 } });
  expect(await query('select total from gold.revenue')).toEqual([{ total: 9.5 }]);
  expect(existsSync(p.path('.steplake'))).toBe(false);
});

test("it takes run's options, and refuses unknown ones and unknown sources", async () => {
  const p = new Project(PIPELINE).land({ 'a.csv': 'id,amount\n1,5\n' });
  const entry = p.path('pipeline.ts');
  const { summary } = await runPipeline(entry, {
    layers: ['bronze'],
    asOf: '2026-01-31',
    quiet: true,
  });
  expect(summary).toMatchObject({
    asOf: '2026-01-31T00:00:00.000Z',
    entities: [{ entity: 'bronze:orders', rowsWritten: 1 }],
  });
  await expect(runPipeline(entry, { layer: 'bronze' })).rejects.toThrow('Did you mean layers?');
  await expect(runPipeline(entry, { sources: { order: [] } })).rejects.toThrow(
    'Did you mean orders?',
  );
});
