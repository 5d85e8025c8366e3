import { definePipeline } from 'steplake';

export default definePipeline({
  name: 'shop',
  entityTimeoutMinutes: 5,
  maxConsecutiveFailures: 3,

  bronze: {
    orders: {
      files: 'orders/*.csv',
      columns: {
        id: 'bigint',
        customer_id: 'bigint',
        product_id: 'bigint',
        status: 'string',
        amount: 'decimal(12,2)',
        updated_at: 'timestamp',
      },
      rules: { has_id: 'id is not null' },
    },
    customers: {
      files: 'customers.csv',
      columns: { id: 'bigint', email: 'string', country: 'string' },
      write: { mode: 'overwrite', maxDeleteRatio: 0.2 },
      rules: { has_email: "email like '%@%'" },
    },
    products: {
      files: 'products.jsonl',
      columns: {
        id: 'bigint',
        name: 'string',
        category: { type: 'string', path: 'category.name' },
      },
      write: { mode: 'merge', key: 'id' },
      rules: { named: 'name is not null' },
    },
    rates: {
      // Stands in for an API that is unavailable on the first try.
      async *extract({ cursor, attempt }) {
        if (cursor) return;
        if (attempt === 1) throw new Error('503 Service Unavailable');
        const rows = [1.1, 1.12, 1.09].map((usd, index) => ({ day: `2026-01-0${index + 1}`, usd }));
        yield { rows, cursor: '2026-01-03' };
      },
      columns: { day: 'date', usd: 'decimal(8,4)' },
      rules: { positive: 'usd > 0' },
      retry: { attempts: 3, baseWaitSeconds: 1 },
    },
  },

  silver: {
    orders: {
      sql: 'select * from bronze.orders',
      incremental: 'bronze.orders',
      write: { mode: 'merge', key: ['id'], orderBy: 'updated_at' },
      rules: { known_status: "status in ('paid', 'refunded')" },
    },
    sales: {
      sql: `
        select o.id, o.updated_at::date as day, c.country, p.category,
          round(o.amount * r.usd, 2) as usd
        from silver.orders as o
        join bronze.products as p on p.id = o.product_id
        left join bronze.customers as c on c.id = o.customer_id
        left join bronze.rates as r on r.day = o.updated_at::date
        where o.status = 'paid'`,
      rules: { has_rate: 'usd is not null' },
      tableRules: { one_per_order: { unique: 'id' } },
    },
  },

  gold: {
    daily_revenue: {
      sql: 'select day, count(*) as orders, sum(usd) as usd from silver.sales group by day',
      rules: { earned: 'usd > 0' },
    },
    categories: {
      sql: 'select category, sum(usd) as usd from silver.sales group by category',
      rules: { named: 'category is not null' },
    },
  },
});
