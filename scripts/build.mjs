// Type-checks the source and compiles it into a clean dist/.
import { spawnSync } from 'node:child_process';
import { hash } from 'node:crypto';
import { chmodSync, cpSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';
import { buildPage } from './build-page.mjs';

rmSync('dist', { recursive: true, force: true });
for (const project of ['.', 'cli/ui/app']) {
  const { status } = spawnSync(`tsc --project ${project}`, { stdio: 'inherit', shell: true });
  if (status !== 0) process.exit(status ?? 1);
}

// The interpreter imports a Lambda client and a validator. Every Task has a local handler, and CDK
// has checked the definition, so both would only slow each start.
const withoutUnusedImports = {
  name: 'without-unused-imports',
  setup(bundler) {
    bundler.onResolve({ filter: /^(@aws-sdk\/|asl-validator$)/ }, ({ path, importer }) =>
      importer.includes('aws-local-stepfunctions') ? { path, namespace: 'unused' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'unused' }, () => ({
      contents: 'module.exports = {};',
    }));
  },
};

// Finding and loading hundreds of modules was most of a small run's time, so the command line and
// its workers are bundled. What is native, finds its own files, or is seldom needed stays outside.
async function bundle(module) {
  const { outputFiles } = await build({
    entryPoints: [`dist/${module}.js`],
    write: false,
    bundle: true,
    platform: 'node',
    target: 'node20',
    format: 'cjs',
    // Errors are told apart by their classes' names.
    keepNames: true,
    external: [
      '@duckdb/node-bindings',
      'lmdb',
      'jiti',
      'aws-cdk-lib',
      'constructs',
      '@aws-sdk/*',
      'pg',
      'mysql2',
    ],
    // The script is one function, which local/run-bundle.ts calls. A script cannot import.
    banner: { js: '(function (require, bundleUrl) { "use strict"; const module = {};' },
    footer: { js: 'return module.exports; })' },
    define: { 'import.meta.url': 'bundleUrl' },
    supported: { 'dynamic-import': false },
    plugins: [withoutUnusedImports],
    logLevel: 'error',
  });
  const [{ text }] = outputFiles;
  writeFileSync(`dist/${module}.bundle.js`, `// ${hash('sha1', text)}\n${text}`);
}

await Promise.all(['cli/program', 'local/child', 'simulation/drill-child'].map(bundle));
await build({
  entryPoints: ['dist/cli/main.js', 'dist/local/child-main.js'],
  outdir: 'dist',
  allowOverwrite: true,
  bundle: true,
  platform: 'node',
  format: 'esm',
  logLevel: 'error',
});
await buildPage();
cpSync('lambdas/spark/driver.py', 'dist/lambdas/spark/driver.py');
chmodSync('dist/cli/main.js', 0o755);
