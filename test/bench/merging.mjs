import assert from 'node:assert/strict';
import { linkSync } from 'node:fs';
import { keyOfFile } from '../../dist/lambdas/lake/delta-actions.js';
import { Table } from '../../dist/lambdas/lake/table.js';
import { bareDuckDb, medians, megabytes, ratio, Site } from './harness.mjs';
import { COLUMNS, orders, writeCsv } from './orders.mjs';

const BATCH = 50_000;

/** A merged table, and a function that merges the next batch: half changes to its latest keys, and half new ones. */
async function mergedTable(rows) {
  const site = new Site(
    `bronze: { orders: { files: '*.csv', columns: ${COLUMNS}, rules: 'unchecked', write: { mode: 'merge', key: 'id', orderBy: 'updated_at' } } }`,
  );
  for (let from = 0; from < rows; from += 5e6) {
    await writeCsv(site.path(`landing/${from}.csv`), from, from + 5e6, { bad: false });
    await site.run();
    site.remove(`landing/${from}.csv`);
  }

  let size = rows;
  const merge = async (round) => {
    size += BATCH / 2;
    await writeCsv(site.path(`landing/batch-${round}.csv`), size - BATCH, size, {
      bad: false,
      version: round + 1,
    });
    const { summary, fetches, ...times } = await site.runNotingFetches();
    assert.equal(summary.totals.rowsWritten, BATCH);
    const latest = `select count(*), sum(amount)::varchar from bronze.orders where id >= ${size - BATCH}`;
    assert.deepEqual(
      await site.values(latest),
      await site.values(
        latest.replace(
          'bronze.orders',
          `(${orders(size - BATCH, size, { bad: false, version: round + 1 })})`,
        ),
      ),
    );
    assert.deepEqual(await site.values('select count(*) from bronze.orders'), [size]);
    return { ...times, fetched: fetches.reduce((sum, { bytes }) => sum + bytes, 0) };
  };
  return { site, merge };
}

export async function merge() {
  const [small, large] = [await mergedTable(5e6), await mergedTable(50e6)];
  const rewrite = async () => {
    const { store, content } = await small.site.use(({ lake }) =>
      Table.open(lake, 'bronze:orders'),
    );
    const paths = content.files.map((file) => `'${store.locate(keyOfFile(file))}'`);
    return bareDuckDb(
      `copy (from read_parquet([${paths}])) to '${small.site.path('rewritten.parquet')}'`,
    );
  };
  const [five, bare, fifty] = await medians(small.merge, rewrite, large.merge);
  return [
    ratio(
      '50,000 recent keys into 5M rows against rewriting them, start-up aside',
      five.inner,
      bare.inner,
      0.3,
    ),
    ratio('The same batch into 50M rows: time', fifty.inner, five.inner, 1.3),
    ratio(
      'The same batch into 50M rows: bytes fetched',
      fifty.fetched,
      five.fetched,
      1.3,
      megabytes,
    ),
  ];
}

const FIRST_ROWS = Number(process.env.FIRST_MERGE_ROWS ?? 10e6);
const SHAPES = {
  'in key order': (rows) => rows,
  shuffled: (rows) => `${rows} order by hash(id)`,
};

/** Gives a function that loads the landed Parquet file into an empty table. */
function firstLoad(file, write) {
  const site = new Site(
    `bronze: { orders: { files: '*.parquet', columns: ${COLUMNS}, rules: 'unchecked', write: ${write} } }`,
  );
  linkSync(file, site.path('landing/orders.parquet'));
  return async () => {
    site.remove('.steplake');
    const { summary, inner } = await site.run();
    assert.equal(summary.totals.rowsWritten, FIRST_ROWS);
    const digest = 'count(*), sum(id)::varchar, sum(amount)::varchar';
    assert.deepEqual(
      await site.values(`select ${digest} from bronze.orders`),
      await site.values(`select ${digest} from (${orders(0, FIRST_ROWS, { bad: false })})`),
    );
    return { inner };
  };
}

export async function firstMerge() {
  const results = [];
  for (const [shape, arrange] of Object.entries(SHAPES)) {
    const file = new Site().path('orders.parquet');
    await bareDuckDb(`copy (${arrange(orders(0, FIRST_ROWS, { bad: false }))}) to '${file}'`);
    const [merged, appended] = await medians(
      firstLoad(file, "{ mode: 'merge', key: 'id', orderBy: 'updated_at' }"),
      firstLoad(file, "{ mode: 'append' }"),
    );
    const what = `${FIRST_ROWS.toLocaleString('en-US')} Parquet rows, ${shape}, into an empty merge against an append`;
    results.push(ratio(what, merged.inner, appended.inner, 2));
  }
  return results;
}
