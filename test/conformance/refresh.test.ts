import { expect, test } from 'vitest';
import { Cloud } from './cloud/cloud.ts';

const cloud = new Cloud(() => ({ entry: new URL('cloud/refresh.ts', import.meta.url).pathname }));

/** Runs one entity, and counts what S3 sent of Parquet files meanwhile. */
async function refresh(name: string) {
  const earlier = cloud.callsOf('s3:GetObject').length;
  const run = await cloud.run({ select: [`gold:${name}`] });
  const bytes = cloud
    .callsOf('s3:GetObject')
    .slice(earlier)
    .filter(({ resources }) => /part-.*parquet$/.test(resources[0]))
    .reduce((sum, { replyBytes }) => sum + replyBytes, 0);
  return { ...run.of(`gold:${name}`), bytes };
}

test('after a change, a refresh on S3 fetches a fraction of what a whole recompute does', async () => {
  await cloud.land('0.csv', 'first,last,version\n0,3000000,0\n');
  await cloud.run({ select: ['+gold:daily', 'gold:kinds'] });
  await cloud.land('1.csv', 'first,last,version\n2999000,3001000,1\n');
  await cloud.run({ select: ['+silver:orders'] });

  for (const name of ['daily', 'kinds']) {
    const [refreshed, whole] = [await refresh(name), await refresh(`${name}_full`)];
    expect(refreshed.refresh.kind).toBe('incremental');
    expect(refreshed.bytesFetched).toBe(refreshed.bytes);
    expect(refreshed.bytes).toBeLessThan(0.1 * whole.bytes);
    const rowsOf = (table: string) =>
      cloud.query(`select * exclude (_run_id, _seq) from gold.${table} order by 1`);
    expect(await rowsOf(name)).toEqual(await rowsOf(`${name}_full`));
    console.log(`${name}: ${refreshed.bytes} bytes against ${whole.bytes}`);
  }
  expect(cloud.deniedCalls()).toEqual([]);
});
