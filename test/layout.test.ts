// The rules of docs/architecture.md about what may import what.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { packageFile } from '../pipeline/package-file.ts';

/** A folder may import only from the folders before it. */
const LAYERS = [
  'pipeline',
  'connectors',
  'compiler',
  'statemachines',
  'lambdas/store',
  'lambdas/ledger',
  'lambdas/protocol',
  'lambdas/lake',
  'lambdas/sql',
  'lambdas/sources',
  'lambdas/lineage',
  'lambdas/write',
  'lambdas/step',
  'lambdas/run',
  'lambdas/spark',
  'lambdas/tasks',
  'lambdas/maintenance',
  'lambdas/worker',
  'lambdas/handlers',
  'lambdas/aws',
  'ops',
  'local',
  'simulation',
  'cli',
  'cdk',
];

/** These folders may import only some of those before them. */
const NARROWER_RULES = {
  'lambdas/tasks': (target) => target !== 'lambdas/spark',
  cli: (target) => !target.startsWith('lambdas/'),
  cdk: (target) => target === 'pipeline' || target === 'statemachines',
};

const NOT_SOURCE = ['node_modules', 'dist', 'cdk.out', 'docs', 'examples', 'scripts', 'test'];

// Static, side-effect and dynamic imports, re-exports, and `import('…')` in a type.
const RELATIVE_IMPORT = /\b(?:from|import)\s*\(?\s*['"`](\.\.?\/[^'"`]+)['"`]/g;

function sourceFiles(folder = ''): string[] {
  return readdirSync(packageFile(folder), { withFileTypes: true }).flatMap((entry) => {
    const path = posix.join(folder, entry.name);
    if (entry.name.startsWith('.') || NOT_SOURCE.includes(path)) return [];
    if (entry.isDirectory()) return sourceFiles(path);
    return folder !== '' && /\.tsx?$/.test(path) ? [path] : [];
  });
}

const layerOf = (path: string) => LAYERS.find((layer) => path.startsWith(`${layer}/`));

function mayImport(from: string, to: string | undefined) {
  if (to === undefined) return false;
  if (from === to) return true;
  return LAYERS.indexOf(to) < LAYERS.indexOf(from) && (NARROWER_RULES[from]?.(to) ?? true);
}

function violationsIn(path: string, text: string): string[] {
  const layer = layerOf(path);
  if (!layer) return [`${path} is in no known folder`];
  return [...text.matchAll(RELATIVE_IMPORT)]
    .map(([, specifier]) => posix.join(posix.dirname(path), specifier))
    .filter((target) => !mayImport(layer, layerOf(target)))
    .map((target) => `${path} imports ${target}`);
}

test('every folder imports only from the folders that it may', () => {
  const files = sourceFiles();
  expect(files).toContain('lambdas/run/plan-wave.ts');
  const violations = files.flatMap((path) =>
    violationsIn(path, readFileSync(packageFile(path), 'utf8')),
  );
  expect(violations).toEqual([]);
});

test.each([
  ['a value', 'lambdas/lake/a.ts', "import { b } from '../sql/b.ts';"],
  ['a type', 'lambdas/protocol/a.ts', "import type {\n  B,\n} from '../lake/b.ts';"],
  ['an inline type', 'ops/a.ts', "type B = typeof import('../local/b.ts');"],
  ['a dynamic import', 'local/a.ts', "await import(\n  '../simulation/b.ts'\n);"],
  ['a side effect', 'pipeline/a.ts', "import '../compiler/b.ts';"],
  ['a re-export', 'lambdas/run/a.ts', "export * from '../tasks/b.ts';"],
  ['spark in tasks', 'lambdas/tasks/health/a.ts', "import { b } from '../../spark/b.ts';"],
  ['tasks in spark', 'lambdas/spark/a.ts', "import { b } from '../tasks/b.ts';"],
  ['lambdas in cli', 'cli/a.ts', "import { b } from '../lambdas/store/b.ts';"],
  ['the compiler in cdk', 'cdk/a.ts', "import { b } from '../compiler/b.ts';"],
  ['the compiler in connectors', 'connectors/a.ts', "import { b } from '../compiler/b.ts';"],
  ['an import of an unknown folder', 'cli/a.ts', "import { b } from '../utils/b.ts';"],
  ['an unknown folder', 'lambdas/utils/a.ts', ''],
])('the check of directions refuses %s', (_what, path, text) => {
  expect(violationsIn(path, text)).toHaveLength(1);
});

/** The packages that these files reach through imports of values. */
async function packagesReachedBy(entryPoints: string[], { lazily = true } = {}) {
  const { metafile } = await build({
    entryPoints,
    absWorkingDir: packageFile('.'),
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    outdir: 'unwritten',
    write: false,
    metafile: true,
  });
  const reached = new Set(entryPoints);
  for (const path of reached) {
    for (const { path: target, kind } of metafile.inputs[path]?.imports ?? [])
      if (lazily || kind !== 'dynamic-import') reached.add(target);
  }
  return [...reached].filter((path) => !metafile.inputs[path]);
}

const DUCKDB = '@duckdb/node-api';

test.each(['lambdas/lake/', 'lambdas/run/', 'lambdas/aws/light-main.ts'])(
  '%s reaches no DuckDB',
  async (prefix) => {
    const entries = sourceFiles().filter((path) => path.startsWith(prefix));
    expect(entries).not.toEqual([]);
    expect(await packagesReachedBy(entries)).not.toContain(DUCKDB);
  },
);

test('the command line loads DuckDB and the AWS SDK only when a command needs them', async () => {
  const heavy = (packages) => packages.filter((name) => /^@(duckdb|aws-sdk)\//.test(name));
  expect(heavy(await packagesReachedBy(['cli/program.ts'], { lazily: false }))).toEqual([]);
  expect(heavy(await packagesReachedBy(['cli/program.ts']))).toEqual(
    expect.arrayContaining([DUCKDB, '@aws-sdk/client-s3']),
  );
});

test('the connectors load a driver only when it is used, and reach no DuckDB or AWS SDK', async () => {
  const heavy = (packages) =>
    packages.filter((name) => /^(@duckdb|@aws-sdk|pg|mysql2)\b/.test(name));
  expect(heavy(await packagesReachedBy(['connectors/index.ts'], { lazily: false }))).toEqual([]);
  expect(heavy(await packagesReachedBy(['connectors/index.ts'])).sort()).toEqual(['mysql2', 'pg']);
});
