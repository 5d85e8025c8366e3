import assert from 'node:assert/strict';
import { Table } from '../../dist/lambdas/lake/table.js';
import { megabytes, Site } from './harness.mjs';
import { COLUMNS, orders, writeCsv } from './orders.mjs';

// There is one order a second, so a day is 86,400 rows whatever the table's size.
const ROWS = Number(process.env.SCAN_ROWS ?? 20e6);
const ROWS_PER_LOAD = 5e6;
const LARGEST_SHARE = 0.02;

const middleDay = new Date(Date.UTC(2024, 0, 1) + (ROWS / 2) * 1000).toISOString().slice(0, 10);
const oneDayOf = (table) =>
  `select status, sum(amount) as total from ${table} where updated_at::date = '${middleDay}' group by 1`;

/** These are counts of bytes, and the same in every round, so each is taken once. */
export async function scan() {
  const site = new Site(`
    bronze: { orders: { files: '*.csv', columns: ${COLUMNS}, rules: 'unchecked', write: { mode: 'merge', key: 'id', orderBy: 'updated_at' } } },
    gold: { day: { sql: "${oneDayOf('bronze.orders')}", rules: 'unchecked' } }`);
  for (let from = 0; from < ROWS; from += ROWS_PER_LOAD) {
    const to = Math.min(ROWS, from + ROWS_PER_LOAD);
    await writeCsv(site.path(`landing/${from}.csv`), from, to, { bad: false });
    await site.run(['--select', 'bronze:orders']);
    site.remove(`landing/${from}.csv`);
  }

  const { summary, fetches } = await site.runNotingFetches(['--select', 'gold:day']);
  const expected = await site.values(
    `${oneDayOf(`(${orders(0, ROWS, { bad: false })})`)} order by 1`,
  );
  assert.ok(expected.length > 0);
  assert.deepEqual(await site.values('select status, total from gold.day order by 1'), expected);

  const total = (all) => all.reduce((sum, { bytes }) => sum + bytes, 0);
  const ofRows = fetches.filter(({ path }) => /part-.*parquet$/.test(path));
  assert.equal(summary.entities[0].bytesFetched, total(ofRows));

  const { content } = await site.use(({ lake }) => Table.open(lake, 'bronze:orders'));
  const stored = content.files.reduce((sum, { size }) => sum + size, 0);
  const fetched = total(fetches);
  return [
    {
      what: `A query of one day and two columns of ${ROWS / 1e6}M rows: bytes fetched, the log included`,
      figure: `${((100 * fetched) / stored).toFixed(2)}% (${megabytes(fetched)} of ${megabytes(stored)})`,
      target: `${100 * LARGEST_SHARE}%`,
      met: fetched <= LARGEST_SHARE * stored,
    },
  ];
}
