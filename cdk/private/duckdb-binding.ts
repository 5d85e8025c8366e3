import { execSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { Architecture } from 'aws-cdk-lib/aws-lambda';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';

/** Puts DuckDB's binary for Lambda's platform into an asset. */
export function addDuckDbBinding(asset: string, architecture: Architecture): void {
  const cpu = architecture.name === Architecture.ARM_64.name ? 'arm64' : 'x64';
  const name = `@duckdb/node-bindings-linux-${cpu}`;
  const target = join(asset, 'node_modules', name);

  const api = createRequire(import.meta.url).resolve('@duckdb/node-api');
  const bindings = createRequire(api).resolve('@duckdb/node-bindings/package.json');
  const installed = join(dirname(bindings), '..', '..', name);
  if (existsSync(installed)) cpSync(installed, target, { recursive: true, dereference: true });
  else {
    // The installed binary is for another platform, so npm fetches the same version for Lambda's.
    const { version } = JSON.parse(readFileSync(bindings, 'utf8')) as { version: string };
    const flags =
      '--prefix . --force --no-save --no-package-lock --ignore-scripts --prefer-offline --loglevel=error';
    execSync(`npm install ${name}@${version} --os=linux --cpu=${cpu} --libc=glibc ${flags}`, {
      cwd: asset,
      stdio: ['ignore', 2, 2],
    });
  }
  if (!existsSync(join(target, 'libduckdb.so'))) {
    throw new PipelineConfigurationError(`The worker needs ${name}, and npm did not install it.`, {
      suggestion: `Run npm install --force ${name}, and synthesize again.`,
    });
  }
}
