// One process's share of the long run. It is a test because the projects that it plays on need one.
import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { playSeeds } from './sequences.ts';

const { seeds, maxShrinks, resultFile } = JSON.parse(process.env.MODEL_SHARE);

test('every sequence ends as the oracle allows', { timeout: 0 }, async () => {
  const failedSeeds = [];
  const { topics } = await playSeeds(seeds, maxShrinks, (report, seed) => {
    failedSeeds.push(seed);
    process.stderr.write(`${report}\n\n`);
  });
  writeFileSync(resultFile, JSON.stringify({ topics, failedSeeds }));
  expect(failedSeeds).toEqual([]);
});
