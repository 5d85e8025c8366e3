// A project of several files, and the story of its bad week. It is played locally and on a stack.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect } from 'vitest';

export const TOKEN = 'tok/9f3+Very=Secret';
export const SPELLINGS = [TOKEN, encodeURIComponent(TOKEN), btoa(TOKEN).slice(0, -4)];

const vendor = `
import { readFileSync } from 'node:fs';
import { defineModule } from 'steplake';

export const vendor = defineModule({
  bronze: {
    refunds: {
      async *extract({ cursor = 0, attempt, params, secret, log }) {
        const token = await secret('TOKEN');
        if (token.length !== ${TOKEN.length}) throw new Error('not the token');
        log('GET /refunds?token=%s', encodeURIComponent(token));
        process.stdout.write('Basic ' + btoa(token) + '\\n');
        if (attempt === 1 && cursor === 0) throw new Error('refused ' + token, { cause: { token } });
        const ids = JSON.parse(readFileSync(params.feed, 'utf8')).filter((id) => id > cursor);
        if (ids.length > 0) yield { rows: ids.map((id) => ({ id })), cursor: ids.at(-1) };
      },
      columns: { id: 'bigint' },
      rules: 'unchecked',
      retry: { attempts: 2, baseWaitSeconds: 0 },
    },
  },
});`;

const sales = (name: string) => `
import { defineModule, defineSilver } from 'steplake';

const priced = defineSilver({
  sqlFile: new URL('sql/priced.sql', import.meta.url),
  incremental: 'bronze.orders',
  write: { mode: 'merge', key: 'id' },
  rules: { paid: 'cents > 0' },
  threshold: 0,
  renamedFrom: ${name === 'orders' ? 'undefined' : "'orders'"},
});

export const sales = defineModule({
  bronze: { orders: { files: '*.csv', columns: { id: 'bigint', euros: 'integer' }, rules: 'unchecked' } },
  silver: { ${name}: priced },
  gold: { revenue: { sqlFile: 'sales/sql/revenue.sql', rules: 'unchecked' } },
});`;

const pipeline = (feed: string) => `
import { definePipeline } from 'steplake';
import { sales } from './sales/index.ts';
import { vendor } from './vendor.ts';

export default definePipeline({
  name: 'team',
  params: { feed: ${JSON.stringify(feed)}, centsPerEuro: 100 },
  secrets: ['TOKEN'],
  maxConcurrency: 2,
  modules: [vendor, sales],
});`;

export function writeTeamProject(folder: string, { wrong = false, name = 'orders' } = {}) {
  const files = {
    'pipeline.ts': pipeline(join(folder, 'feed.json')),
    'vendor.ts': vendor,
    'sales/index.ts': sales(name),
    'sales/sql/priced.sql': `select id, ${wrong ? '4 - euros' : 'euros * $centsPerEuro'} as cents from bronze.orders;\n`,
    'sales/sql/revenue.sql': `select sum(cents) as cents, $stage as stage from silver.${name} anti join bronze.refunds using (id)`,
  };
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), text);
  }
}

export const DAYS = [
  { orders: 'id,euros\n1,10\n2,0\n3,30\n', refunds: [3] },
  { orders: 'id,euros\n1,2\n4,40\n5,-1\n6,60\n', refunds: [3, 6] },
];

export async function arrive(site, day: number) {
  await site.land(`day${day}.csv`, DAYS[day].orders);
  writeFileSync(join(site.folder, 'feed.json'), JSON.stringify(DAYS[day].refunds));
}

export async function tablesOf(site) {
  const queries = [
    'select id, euros from bronze.orders',
    'select id from bronze.refunds',
    'select id, cents from silver.sales',
    'select id::int, cents::int, _reasons from quarantine.silver_sales',
    'select cents, stage from gold.revenue',
  ];
  const tables = [];
  for (const query of queries) tables.push(await site.values(query));
  return tables;
}

/** `site` has `folder`, `deploy`, `land`, `values` and `cli`. Returns all that the commands printed. */
export async function playBadWeek(site) {
  let printed = '';
  const steplake = async (...args: string[]) => {
    const { code, stdout, stderr } = await site.cli(...args, '--json');
    printed += stdout + stderr;
    expect(code, stdout + stderr).toBe(0);
    return JSON.parse(stdout);
  };
  const deploy = (version) => {
    writeTeamProject(site.folder, version);
    return site.deploy();
  };

  await arrive(site, 0);
  const first = await steplake('run');
  await deploy({ wrong: true });
  await arrive(site, 1);
  const { runId } = await steplake('run');
  expect(await site.values('select id::int from quarantine.silver_orders')).toEqual([
    [2],
    [4],
    [6],
  ]);

  expect((await steplake('restore', '--before', runId, '--yes')).restored).toMatchObject([
    { entity: 'bronze:refunds', rowsNow: 2, rowsAfter: 1 },
    { entity: 'bronze:orders', rowsNow: 7, rowsAfter: 3 },
    { entity: 'silver:orders', rowsNow: 3, rowsAfter: 2 },
    { entity: 'gold:revenue' },
  ]);
  await deploy({ name: 'sales' });
  expect(await steplake('check')).toMatchObject({
    new: [],
    changed: [],
    renamed: [{ from: 'silver:orders', to: 'silver:sales' }],
    orphaned: [],
  });
  expect((await steplake('run')).entities.map(({ rowsRead }) => rowsRead)).toEqual([1, 4, 4, 1]);
  expect(await steplake('drop', 'silver:orders', '--yes')).toEqual({ dropped: ['silver:orders'] });

  const lines = (await steplake('logs', first.runId, 'refunds')).map(({ message }) => message);
  expect(lines).toContain('GET /refunds?token=[redacted]');
  expect(lines).toContainEqual(
    expect.stringMatching(/^attempt 1\/2 failed.*refused \[redacted\]$/),
  );
  expect(lines).toContainEqual(expect.stringMatching(/^Basic \[redacted\]/));
  return printed;
}

export function everyFileIn(folder: string) {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'latin1'))
    .join('\n');
}
