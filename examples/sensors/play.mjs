// Plays the outage through, from nothing: node examples/sensors/play.mjs
import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { delivered, minute } from './station.mjs';

const folder = fileURLToPath(new URL('.', import.meta.url));
const cli = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

function steplake(...args) {
  console.log(`\n$ steplake ${args.join(' ')}`);
  execFileSync(process.execPath, [cli, ...args], { cwd: folder, stdio: 'inherit' });
}

function arrive(from, to) {
  const lines = delivered(minute(from), minute(to)).map((row) => Object.values(row).join());
  writeFileSync(
    join(folder, `landing/readings/${to}.csv`),
    ['source_id,timestamp_utc,value', ...lines].join('\n'),
  );
  steplake('run', '--as-of', minute(to).toISOString());
  steplake('health');
}

for (const made of ['.steplake', 'landing'])
  rmSync(join(folder, made), { recursive: true, force: true });
mkdirSync(join(folder, 'landing/readings'), { recursive: true });

arrive(0, 30);
arrive(30, 60);
arrive(60, 100);
steplake('sources', 'validate', 'inlet', 'outlet');
steplake('health');
