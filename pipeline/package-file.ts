import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const root = dirname(createRequire(import.meta.url).resolve('steplake/package.json'));

/** A file of the installed package. A child process needs the compiled one, whoever starts it. */
export function packageFile(path: string): string {
  return join(root, path);
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(packageFile('package.json'), 'utf8')) as { version: string })
    .version;
}

/** The entry of a local run's worker processes. */
export const LOCAL_CHILD = 'dist/local/child-main.js';

/** The script of every Spark job. */
export const SPARK_DRIVER = 'dist/lambdas/spark/driver.py';
