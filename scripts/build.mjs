// Type-checks the source and compiles it into a clean dist/.
import { spawnSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { buildSync } from 'esbuild';

rmSync('dist', { recursive: true, force: true });
const { status } = spawnSync('tsc', { stdio: 'inherit', shell: true });
if (status !== 0) process.exit(status ?? 1);

// Finding and loading hundreds of modules was most of a small run's time, so the two programs that
// a run starts are bundled. What is native, finds its own files, or is seldom needed stays outside.
buildSync({
  entryPoints: ['dist/cli/main.js', 'dist/local/child-main.js'],
  outdir: 'dist',
  allowOverwrite: true,
  chunkNames: 'chunks/[name]-[hash]',
  bundle: true,
  splitting: true,
  platform: 'node',
  target: 'node20',
  format: 'esm',
  // Errors are told apart by their classes' names.
  keepNames: true,
  external: ['@duckdb/node-bindings', 'lmdb', 'jiti', 'aws-cdk-lib', 'constructs', '@aws-sdk/*'],
  banner: {
    js: "const require = process.getBuiltinModule('module').createRequire(import.meta.url);",
  },
  logLevel: 'error',
});
cpSync('lambdas/spark/driver.py', 'dist/lambdas/spark/driver.py');
chmodSync('dist/cli/main.js', 0o755);
