// npm run simulate -- [SEEDS] [FIRST] [SCENARIO…]: plays that many seeds of each scenario.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { formatLogEntry } from '../../dist/pipeline/log.js';
import { prepare, SCENARIOS } from './scenarios.mjs';

const [seeds = 200, first = 0, ...chosen] = process.argv.slice(2);
const folder = mkdtempSync(join(tmpdir(), 'steplake-simulation-'));
// One seed is being looked into, so its log is shown.
const log = Number(seeds) === 1 ? (entry) => console.error(formatLogEntry(entry)) : undefined;

for (const name of chosen.length > 0 ? chosen : Object.keys(SCENARIOS)) {
  const simulation = await prepare(name, join(folder, name), { log });
  const tally = { writes: simulation.clean.writes.length, seeds: 0, faults: 0, failedSeeds: 0 };
  for (let seed = Number(first); tally.seeds < Number(seeds); seed++, tally.seeds++) {
    const result = await simulation.play(seed);
    tally.faults += result.faults.length;
    if (result.mismatches.length === 0) continue;
    tally.failedSeeds++;
    process.exitCode = 1;
    console.log(name, JSON.stringify(result));
  }
  console.log(name, JSON.stringify(tally));
}
rmSync(folder, { recursive: true });
