// Made-up orders. Every value is a hash of its row's number, so each run has the same data.
import assert from 'node:assert/strict';
import { bareDuckDb } from './harness.mjs';

export const COLUMNS = `{ id: 'bigint', customer: 'integer', sku: 'string', country: 'string', status: 'string', quantity: 'integer', amount: 'decimal(12,2)', weight: 'double', ordered_on: 'date', updated_at: 'timestamp' }`;

export const RULES = `{ has_id: 'id is not null', counted: 'quantity > 0', paid: 'amount >= 0', known: "status in ('new', 'paid', 'sent', 'refunded')", coded: 'length(country) = 2' }`;

export const bronze = (more = '') =>
  `bronze: { orders: { files: '**/*.csv', columns: ${COLUMNS}, rules: ${RULES}, ${more} } }`;

/** One row in a hundred is bad: half of those break a rule, and half cannot be cast. */
export function orders(from, to, { bad = true, version = 0 } = {}) {
  const pick = (salt, size) => `(hash(range, ${salt}, ${version}) % ${size})::bigint`;
  return `
    select range as id, ${pick(1, 500_000)} as customer, 'SKU-' || ${pick(2, 20_000)} as sku, ['DE', 'FR', 'US', 'JP', 'BR'][${pick(3, 5)} + 1] as country,
      ['new', 'paid', 'sent', 'refunded'][${pick(4, 4)} + 1] as status,
      ${bad ? `if(range % 200 = 100, 'n/a', (${pick(5, 9)} + 1)::varchar)` : `${pick(5, 9)} + 1`} as quantity,
      (if(${bad} and range % 200 = 0, -1, ${pick(6, 100_000)}) / 100)::decimal(12, 2) as amount, ${pick(7, 50_000)} / 1000 as weight,
      date '2024-01-01' + ${pick(8, 700)}::integer as ordered_on, timestamp '2024-01-01' + to_seconds(range + ${version * 1e8}) as updated_at
    from range(${from}, ${to})`;
}

export function writeCsv(path, from, to, options) {
  return bareDuckDb(`copy (${orders(from, to, options)}) to '${path}'`);
}

/** Holds the table to what the generator gives, without reading any file that steplake read. */
export async function checkLoaded(site, rows) {
  const digest =
    'count(*), sum(id)::varchar, sum(amount)::varchar, sum(quantity::integer)::varchar, sum(epoch(updated_at)::bigint)::varchar';
  assert.deepEqual(
    await site.values(`select ${digest} from bronze.orders`),
    await site.values(`select ${digest} from (${orders(0, rows)}) where id % 100 > 0`),
  );
  assert.deepEqual(await site.values('select count(*) from quarantine.bronze_orders'), [
    rows / 100,
  ]);
}
