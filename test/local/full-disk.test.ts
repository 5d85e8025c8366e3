// A limit on the size of files stands in for a full disk, as it needs no root. The system treats
// the two alike: it cuts short the write that crosses the limit, and refuses those after it.
import { spawnSync } from 'node:child_process';
import { realpathSync } from 'node:fs';
import { expect, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { Project } from '../support/project.ts';

const PIPELINE = `bronze: { a: { files: '*.csv', columns: { id: 'bigint' }, rules: 'unchecked' } }`;
const BLOCK_BYTES = 512;

function runWithin(project: Project, bytes: number) {
  const limited = `ulimit -f ${Math.floor(bytes / BLOCK_BYTES)} && exec "$@"`;
  const command = [process.execPath, packageFile('dist/cli/main.js'), 'run'];
  return spawnSync('sh', ['-c', limited, 'sh', ...command], {
    cwd: project.folder,
    encoding: 'utf8',
    timeout: 100_000,
  });
}

function explanation(project: Project) {
  const ledger = realpathSync(project.path('.steplake/ledger'));
  return expect.stringMatching(
    new RegExp(`The ledger in ${ledger} cannot be written: .* full .* Free some space .*\n$`),
  );
}

test('a ledger with no room names its folder, the cause and the remedy, and the remedy works', async () => {
  const p = new Project(PIPELINE).land({ 'a.csv': 'id\n1\n' });
  expect(runWithin(p, 16_384)).toMatchObject({ status: 1, stderr: explanation(p) });

  // This is room to create the ledger, and too little for the records of many runs.
  let full = runWithin(p, 66_000);
  for (let runs = 1; full.status === 0 && runs < 10; runs++) full = runWithin(p, 66_000);
  expect(full).toMatchObject({ status: 1, stderr: explanation(p) });

  await p.load({ resume: 'last' });
  expect(await p.column('select id from bronze.a')).toEqual([1]);
});
