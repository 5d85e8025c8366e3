import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packageFile } from '../../pipeline/package-file.ts';
import { temporaryFolder } from '../support/project.ts';

export async function run(cwd: string, env: object, command: string, ...args: string[]) {
  const options = { cwd, env: { ...process.env, ...env }, maxBuffer: 2 ** 26 };
  const failed = (error) => Promise.reject(new Error(`${error.message}\n${error.stdout}`));
  return (await promisify(execFile)(command, args, options).catch(failed)).stdout;
}

/** The path of a tarball of this checkout. */
export async function packed() {
  // From a copy, because packing rebuilds dist/ and other tests are running from it.
  const copy = temporaryFolder();
  const parts = ['package.json', 'README.md', 'dist', 'docs', 'examples'];
  await run(copy, {}, 'cp', '-r', ...parts.map(packageFile), '.');
  await run(copy, {}, 'npm', 'pkg', 'delete', 'scripts');
  await run(copy, {}, 'npm', 'pack');
  return join(
    copy,
    readdirSync(copy).find((name) => name.endsWith('.tgz')),
  );
}
