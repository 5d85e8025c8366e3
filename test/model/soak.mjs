// npm run test:model -- [COUNT] [SEED]: plays that many sequences, one for each seed from SEED on.
//   --processes N   how many play at once; one for each core by default
//   --shrinks N     how many shorter sequences to try after a failure
//   --every N       plays every Nth seed
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { createJiti } from 'jiti';

const { Tally } = await createJiti(import.meta.url).import('./tally.ts');

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    processes: { type: 'string', default: String(availableParallelism()) },
    shrinks: { type: 'string', default: '100' },
    every: { type: 'string', default: '1' },
  },
});
const [count = 200, first = 0] = positionals.map(Number);
const seeds = Array.from({ length: count }, (_, index) => first + index * Number(values.every));
const processes = Math.min(Number(values.processes), count);
const folder = mkdtempSync(join(tmpdir(), 'steplake-model-'));

async function playShare(index) {
  const share = {
    seeds: seeds.slice((count * index) / processes, (count * (index + 1)) / processes),
    maxShrinks: Number(values.shrinks),
    resultFile: join(folder, `${index}.json`),
  };
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '-c', 'test/model/soak.config.ts'];
  const child = spawn(process.execPath, vitest, {
    env: { ...process.env, MODEL_SHARE: JSON.stringify(share) },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  const [code] = await once(child, 'close');
  if (code !== 0) process.exitCode = 1;
  if (!existsSync(share.resultFile))
    throw new Error(`The process that began at seed ${share.seeds[0]} did not finish.`);
  return JSON.parse(readFileSync(share.resultFile, 'utf8'));
}

const start = Date.now();
const results = await Promise.all(Array.from({ length: processes }, (_, at) => playShare(at)));
rmSync(folder, { recursive: true });

const tally = new Tally();
for (const result of results) tally.add(result);
const failedSeeds = results.flatMap((result) => result.failedSeeds);
const seconds = Math.round((Date.now() - start) / 1000);
console.log(String(tally));
console.log(`Played ${tally.total('sequences')} sequences from seed ${first} in ${seconds} s.`);
console.log(failedSeeds.length > 0 ? `Failed seeds: ${failedSeeds.join(', ')}` : 'None failed.');
