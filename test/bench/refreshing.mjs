import assert from 'node:assert/strict';
import { atMost, bareDuckDb, medians, megabytes, ratio, Site } from './harness.mjs';

const ROWS = Number(process.env.REFRESH_ROWS ?? 20e6);
const ROWS_PER_LOAD = 2e6;
const ROWS_PER_DAY = 50_000;
const ROWS_PER_PRODUCT = 20_000;
const CUSTOMERS = 200_000;
const CHANGE = 20_000;

const QUERIES = {
  daily: `select ordered_at::date as day, count(distinct customer) as buyers, median(amount) as typical
    from bronze.orders group by 1`,
  by_status:
    'select status, count(*) as orders, sum(amount) as total from bronze.orders group by 1',
  by_customer:
    'select customer, count(*) as orders, sum(amount) as total from bronze.orders group by 1',
  enriched: `select o.id, o.ordered_at, o.customer, o.amount, p.name
    from bronze.orders o left join bronze.products p on p.id = o.product where o.status <> 'refunded'`,
};

const TITLES = {
  daily: 'Daily distinct count and median',
  by_status: 'Totals by status',
  by_customer: 'Totals for 200,000 customers',
  enriched: 'A filter and a left join',
};

/** Keys, times and products rise together. In a later version, one in five of the old keys is deleted. */
function orders(from, to, version = 0) {
  const pick = (salt, size) => `(hash(range, ${salt}, ${version}) % ${size})::bigint`;
  return `select range as id, ${pick(1, CUSTOMERS)} as customer, range // ${ROWS_PER_PRODUCT} as product,
      ['new', 'paid', 'sent', 'refunded'][${pick(2, 4)} + 1] as status, (${pick(3, 100_000)} / 100)::decimal(12, 2) as amount,
      timestamp '2024-01-01' + to_milliseconds(range * ${86_400_000 / ROWS_PER_DAY}) as ordered_at, ${version} as version,
      ${version > 0} and range < ${(from + to) / 2} and range % 5 = 0 as deleted
    from range(${from}, ${to})`;
}

const land = (site, name, sql) => bareDuckDb(`copy (${sql}) to '${site.path(`landing/${name}`)}'`);

/** Each query is declared twice: as a user would, and with `refresh: 'full'`. */
async function loadedSite(rows, options = '') {
  const queries = Object.entries(QUERIES).map(
    ([name, sql]) => `${name}: { sql: \`${sql}\`, rules: 'unchecked', ${options} },
      ${name}_full: { sql: \`${sql}\`, rules: 'unchecked', refresh: 'full' }`,
  );
  const merged = (more) =>
    `rules: 'unchecked', write: { mode: 'merge', key: 'id', orderBy: 'version', ${more} }`;
  const site = new Site(`retry: { attempts: 1 },
    bronze: {
      orders: { files: 'orders-*', ${merged("deleteWhen: 'deleted'")}, columns: { id: 'bigint', customer: 'bigint',
        product: 'bigint', status: 'string', amount: 'decimal(12,2)', ordered_at: 'timestamp', version: 'integer', deleted: 'boolean' } },
      products: { files: 'products-*', ${merged('')}, columns: { id: 'bigint', name: 'string', version: 'integer' } },
    },
    gold: { ${queries} }`);
  const products = `select range as id, 'Product ' || range as name, 0 as version from range(2000)`;
  await land(site, 'products-0.parquet', products);
  for (let from = 0; from < rows; from += ROWS_PER_LOAD) {
    await land(site, `orders-${from}.parquet`, orders(from, Math.min(rows, from + ROWS_PER_LOAD)));
    await site.run(BRONZE);
    site.remove(`landing/orders-${from}.parquet`);
  }
  return site;
}

const select = (...keys) => keys.flatMap((key) => ['--select', key]);
const BRONZE = select('bronze:orders', 'bronze:products');

async function refreshOf(site, name) {
  const { summary, inner, fetches } = await site.runNotingFetches(select(`gold:${name}`));
  const bytes = fetches.reduce((sum, fetch) => sum + fetch.bytes, 0);
  return { seconds: inner, bytes, refresh: summary.entities[0].refresh };
}

async function checkEqual(site, name) {
  const digest = (table) =>
    site.values(
      `select count(*), bit_xor(hash(t))::varchar from (select * exclude (_run_id, _seq) from ${table}) as t`,
    );
  assert.deepEqual(await digest(`gold.${name}`), await digest(`gold.${name}_full`));
}

/** Gives a function that changes the latest orders and their product, and refreshes every query. */
async function changing(rows) {
  const site = await loadedSite(rows);
  await site.run(select(...Object.keys(QUERIES).map((name) => `gold:${name}`)));
  let size = rows;
  return async (round) => {
    size += CHANGE / 2;
    const [version, product] = [round + 1, Math.floor((size - CHANGE) / ROWS_PER_PRODUCT)];
    await land(site, `orders-change-${version}.parquet`, orders(size - CHANGE, size, version));
    const renamed = `select ${product} as id, 'Renamed ${version}' as name, ${version} as version`;
    await land(site, `products-${version}.parquet`, renamed);
    await site.run(BRONZE);

    const figures = { seconds: 0, bytes: 0, fullSeconds: 0 };
    for (const name of Object.keys(QUERIES)) {
      const [refreshed, full] = [
        await refreshOf(site, name),
        await refreshOf(site, `${name}_full`),
      ];
      assert.equal(refreshed.refresh.kind, 'incremental', refreshed.refresh.reason);
      await checkEqual(site, name);
      Object.assign(figures, { [name]: refreshed.bytes, [`${name}_full`]: full.bytes });
      figures.seconds += refreshed.seconds;
      figures.bytes += refreshed.bytes;
      figures.fullSeconds += full.seconds;
    }
    return figures;
  };
}

export async function refresh() {
  const [large, small] = await medians(await changing(ROWS), await changing(ROWS / 10));
  const after = `after 20,000 changes in ${ROWS / 1e6}M rows`;
  return [
    ...Object.entries(TITLES).map(([name, title]) =>
      ratio(`${title}, ${after}: bytes`, large[name], large[`${name}_full`], 0.05, megabytes),
    ),
    ratio('The four together: time', large.seconds, large.fullSeconds, 0.15),
    ratio('The same against a tenth of the history: time', large.seconds, small.seconds, 1.5),
    ratio('The same: bytes', large.bytes, small.bytes, 1.5, megabytes),
  ];
}

/** The worker's disk is a file system of its own, a quarter of what the query must fetch. */
export async function firstBuild() {
  const site = await loadedSite(ROWS, `step: { maxBytes: ${Math.round(ROWS * 0.8)} }`);
  const results = [];
  for (const name of ['daily', 'by_customer']) {
    const disk = Math.floor((await refreshOf(site, `${name}_full`)).bytes / 4);
    const mount = `mkdir -p "$0" && mount -t tmpfs -o size=${disk} none "$0" && exec "$@"`;
    const under = [
      'unshare',
      '--map-root-user',
      '--mount',
      'sh',
      '-c',
      mount,
      site.path('.steplake/tmp'),
    ];
    const refused = await site.run([...select(`gold:${name}_full`), '--mode', 'full-refresh'], {
      under,
      exitCode: 1,
    });
    assert.match(JSON.stringify(refused.summary.entities[0].error), /ephemeralStorageSize/);

    const { summary, inner } = await site.run(select(`gold:${name}`), { under });
    await checkEqual(site, name);
    const what = `${TITLES[name]} on a disk of ${megabytes(disk)}, where \`refresh: 'full'\` fails: attempts`;
    const { attempts } = summary.entities[0];
    results.push({ ...atMost(what, attempts, 1), figure: `${attempts} (${inner.toFixed(1)} s)` });
  }
  return results;
}
