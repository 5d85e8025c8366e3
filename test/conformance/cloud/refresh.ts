// A merged table that is large enough to be refreshed incrementally, and each report on it twice.
import { definePipeline } from 'steplake';

const REPORTS = {
  daily: `select ts::date as day, median(amount) as typical, count(distinct note) as notes
    from silver.orders group by 1`,
  kinds:
    'select id % 4 as kind, sum(amount) as total, count(note) as notes from silver.orders group by 1',
};

export default definePipeline({
  name: 'refresh',
  // Each row stands for a range of orders, so that a small file gives a large table.
  bronze: {
    ranges: {
      files: '*.csv',
      columns: { first: 'bigint', last: 'bigint', version: 'integer' },
      rules: 'unchecked',
    },
  },
  silver: {
    orders: {
      sql: `select id, timestamp '2026-01-01' + to_seconds(10 * id) as ts, md5(id::varchar) as note, version,
          ((id + version) % 1000)::decimal(10, 2) as amount
        from bronze.ranges, range("first", "last") as numbers(id)`,
      incremental: 'bronze.ranges',
      write: {
        mode: 'merge',
        key: 'id',
        orderBy: 'version',
        deleteWhen: 'version > 0 and id % 10 = 0',
      },
      rules: 'unchecked',
    },
  },
  gold: Object.fromEntries(
    Object.entries(REPORTS).flatMap(([name, sql]) => [
      [name, { sql, rules: 'unchecked' }],
      [`${name}_full`, { sql, rules: 'unchecked', refresh: 'full' }],
    ]),
  ),
});
