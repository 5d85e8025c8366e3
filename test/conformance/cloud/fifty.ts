// The pipeline that docs/cost.md prices: 20 sources, 20 merges and 10 reports.
import { definePipeline } from 'steplake';

const many = (length: number, entity: (name: string) => object) =>
  Object.fromEntries(Array.from({ length }, (_, index) => [`t${index}`, entity(`t${index}`)]));
const rules = { has_id: 'id is not null' };

export default definePipeline({
  name: 'fifty',
  retry: { attempts: 3, baseWaitSeconds: 30 },
  maxConsecutiveFailures: 3,
  maxConcurrency: 2,
  bronze: many(20, () => ({ files: '*.csv', columns: { id: 'bigint', v: 'bigint' }, rules })),
  silver: many(20, (name) => ({
    sql: `from bronze.${name}`,
    incremental: `bronze.${name}`,
    write: { mode: 'merge', key: 'id', orderBy: 'v' },
    rules,
  })),
  gold: many(10, (name) => ({
    sql: `select id, sum(v) as v from silver.${name} group by 1`,
    rules,
  })),
});
