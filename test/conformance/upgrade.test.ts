// Today's code beside the real release with stored format 1.
import { beforeAll, expect, test } from 'vitest';
import { ask } from '../support/format-1.ts';
import { Project, range } from '../support/project.ts';
import { buildRelease, onRelease } from './release.ts';

beforeAll(buildRelease);

const UPGRADE = /has format 2, and this version of steplake reads 1.*Upgrade steplake/s;
const FILES = `files: '*.csv', columns: { id: 'bigint' }, threshold: 0, rules: 'unchecked'`;

function pair() {
  const finance = new Project(`name: 'finance', bronze: { ids: {
    handoff: 'shop.ids', columns: { id: 'bigint' }, write: { mode: 'append' }, rules: 'unchecked' } }`);
  const shopWith = (name: string, options = '') => `name: 'shop',
    bronze: { a: { ${FILES} } },
    gold: { ${name}: { sql: 'select max(id) as id from bronze.a', rules: 'unchecked', ${options} } },
    handoffs: { ids: { table: 'gold.${name}', to: 'finance', project: ${JSON.stringify(finance.folder)} } }`;
  const shop = new Project(shopWith('latest'));

  let rounds = 0;
  /** Hands one more id over, and checks that the subscriber has each id once. */
  const round = async (upstream, downstream) => {
    shop.land({ [`${++rounds}.csv`]: `id\n${rounds}\nbad\n` });
    const { entities } = await ask(upstream, ['run']);
    expect(entities.flatMap(({ warnings }) => warnings).join()).not.toContain('followed up');
    await ask(upstream, ['maintain', '--retention-hours', '0']);
    await ask(downstream, ['run']);
    expect(await finance.column('select id from bronze.ids')).toEqual(range(rounds));
  };
  const formatOf = async (key: string) => (await shop.table(key)).format;
  return { shop, finance, shopWith, round, formatOf };
}

test('the upstream upgrades first, and keeps the table in format 1 until its subscriber follows', async () => {
  const { shop, finance, shopWith, round, formatOf } = pair();
  await round(onRelease(shop), onRelease(finance));
  await round(shop, onRelease(finance));
  expect([await formatOf('bronze:a'), await formatOf('gold:latest')]).toEqual([2, 1]);

  // A rename makes a new table, which the old subscriber must be able to read too.
  shop.define(shopWith('newest', "renamedFrom: 'latest'"));
  await round(shop, onRelease(finance));
  await round(shop, finance);
  expect(await formatOf('gold:newest')).toBe(1);
  await round(shop, finance);
  expect(await formatOf('gold:newest')).toBe(2);
});

test('the subscriber upgrades first, and then reads versions from both sides of the migration', async () => {
  const { shop, finance, round, formatOf } = pair();
  await round(onRelease(shop), onRelease(finance));
  await round(onRelease(shop), finance);
  await round(onRelease(shop), finance);
  expect([(await finance.table('bronze:ids')).format, await formatOf('gold:latest')]).toEqual([
    2, 1,
  ]);

  // This run hands over a version in format 1, and then learns that it may migrate the table.
  await round(shop, finance);
  expect(await formatOf('gold:latest')).toBe(2);
  await round(shop, finance);
});

test.each(['migrated', 'new'])(
  'the release asks for an upgrade when it meets a %s table, and leaves it as it is',
  async (kind) => {
    const p = new Project(`retry: { attempts: 1 }, bronze: { a: { ${FILES} } }`);
    p.land({ '1.csv': 'id\n1\nbad\n' });
    if (kind === 'migrated') await ask(onRelease(p), ['run']);
    await p.load();
    await ask(p, ['maintain', '--retention-hours', '0']);
    p.land({ '2.csv': 'id\n2\n' });
    const before = await p.deployment.lake.list('');

    for (const args of [
      ['run'],
      ['query', 'from bronze.a'],
      ['maintain', '--retention-hours', '0'],
    ]) {
      const { code, stdout, stderr } = await onRelease(p).cli(...args);
      expect(code, args[0]).not.toBe(0);
      expect((stdout + stderr).replace(/\s+/g, ' '), args[0]).toMatch(UPGRADE);
    }
    expect(await p.deployment.lake.list('')).toEqual(before);
  },
);
