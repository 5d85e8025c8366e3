import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { keyOfFile } from '../../dist/lambdas/lake/delta-actions.js';
import { Table } from '../../dist/lambdas/lake/table.js';
import { medians, ratio, Site } from './harness.mjs';

const events = (more = '') =>
  new Site(
    `bronze: { events: { files: '**/*.csv', columns: { id: 'bigint' }, rules: { has_id: 'id is not null' }, ${more} } }`,
  );

/** A hundred files a day. */
function land(site, number) {
  const day = new Date(Date.UTC(2020, 0, 1 + Math.floor(number / 100))).toISOString().slice(0, 10);
  mkdirSync(site.path(`landing/${day}`), { recursive: true });
  writeFileSync(site.path(`landing/${day}/${number}.csv`), `id\n${number}\n`);
}

const oneMore = (site, rows) => async (round) => {
  land(site, rows + round);
  const { summary, ...times } = await site.run();
  assert.deepEqual(
    [summary.totals.rowsWritten, ...(await site.values('select count(*) from bronze.events'))],
    [1, rows + round + 1],
  );
  const began = performance.now();
  await site.use(({ landing }) => landing.list(''));
  return { ...times, unlisted: times.wall - (performance.now() - began) / 1000 };
};

async function afterFiles(files, more) {
  const site = events(more);
  for (let number = 0; number < files; number++) land(site, number);
  await site.run();
  return oneMore(site, files);
}

/** Each commit adds a file, and nothing is compacted. They are made directly, as 5,000 runs would take hours. */
async function afterCommits(commits) {
  const site = events();
  land(site, 0);
  await site.run();
  await site.use(async ({ lake }) => {
    let table = await Table.open(lake, 'bronze:events');
    const [file] = table.content.files;
    for (let commit = 1; commit < commits; commit++) {
      const path = `part-${commit}.parquet`;
      await table.store.copy(keyOfFile(file), path);
      table = await table.commit({
        operation: 'APPEND',
        publish: { ...table.content, files: [...table.content.files, { ...file, path }] },
      });
    }
  });
  return oneMore(site, commits);
}

export async function history() {
  const dated = `datedFolders: { format: 'YYYY-MM-DD', lookbackDays: 3 }`;
  const [few, many, bounded] = await medians(
    await afterFiles(1000),
    await afterFiles(100_000),
    await afterFiles(100_000, dated),
  );
  const [young, old] = await medians(await afterCommits(50), await afterCommits(5000));
  return [
    ratio(
      'One new file after 100,000 against after 1,000, the listing aside',
      many.unlisted,
      few.unlisted,
      2,
    ),
    ratio('The same with `datedFolders`, the listing included', bounded.wall, few.wall, 2),
    ratio('One new file after 5,000 commits against after 50', old.wall, young.wall, 2),
  ];
}
