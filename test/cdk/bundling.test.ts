import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { LOAD_CHECK } from '../../pipeline/aws-settings.ts';
import { temporaryFolder } from '../support/project.ts';
import { synthesize } from '../support/synthesize.ts';

const EXTRACTOR = 'async *extract() { yield [{ id: await use() }]; }';

/** A pipeline file. Its code must declare `use`, which the extractor calls. */
const pipelineOf = (code: string, source = EXTRACTOR) => `
  import { definePipeline } from 'steplake';
  ${code}
  export default definePipeline({
    name: 'p',
    bronze: { a: { ${source}, columns: { id: 'bigint' }, rules: 'unchecked' } },
  });`;

test('with the project gone, each module finds its own files and packages in the asset', () => {
  const { project, asset, warnings } = synthesize(
    {
      'app/pipeline.ts': pipelineOf(`
        import { readFileSync } from 'node:fs';
        import { createRequire } from 'node:module';
        import { dirname, join } from 'node:path';
        import { fileURLToPath } from 'node:url';
        import { open } from 'lmdb';
        import common from '../lib/common.cjs';
        import { nested } from '../lib/nested.ts';
        const __filename = fileURLToPath(import.meta.url);
        const __dirname = dirname(__filename);
        const require = createRequire(import.meta.url);
        async function use() {
          const database = open({ path: process.env.DATABASE });
          await database.put('key', 'native');
          return [
            readFileSync(new URL('./lookup.txt', import.meta.url), 'utf8'),
            readFileSync(join(__dirname, 'data/a.csv'), 'utf8'),
            readFileSync('lookup.txt', 'utf8'),
            require('./settings.json'),
            nested(),
            common(),
            database.get('key'),
          ];
        }
        if (process.env.DATABASE) console.log(JSON.stringify(await use()));`),
      'app/lookup.txt': 'beside',
      'app/settings.json': '"required"',
      'app/data/a.csv': 'in a folder',
      'app/data/.env': 'TOKEN=1',
      'lib/lookup.txt': 'beside another module',
      'lib/nested.ts': `import { readFileSync } from 'node:fs';
        export const nested = () => readFileSync(import.meta.dirname + '/lookup.txt', 'utf8');`,
      'lib/common.cjs': `module.exports = () => require('node:fs').readFileSync(__dirname + '/lookup.txt', 'utf8');`,
    },
    { files: ['lookup.txt', '*.json', 'data', '../lib/*.txt'], nodeModules: ['lmdb'] },
  );
  expect(warnings).toEqual([]);

  const deployed = temporaryFolder();
  cpSync(asset, deployed, { recursive: true });
  rmSync(project, { recursive: true });
  const printed = execFileSync(process.execPath, ['child.mjs', LOAD_CHECK.withPipeline], {
    cwd: deployed,
    env: { DATABASE: join(deployed, 'database') },
  });
  expect(JSON.parse(String(printed))).toEqual([
    'beside',
    'in a folder',
    'beside',
    'required',
    'beside another module',
    'beside another module',
    'native',
  ]);
  expect(readdirSync(join(deployed, 'project/app/data'))).toEqual(['a.csv']);
});

test('synthesis warns of the files and packages that an extractor would miss', () => {
  const { warnings } = synthesize({
    'app/pipeline.ts': pipelineOf(`
      import { readFileSync } from 'node:fs';
      async function use() {
        await import('lmdb');
        await import('atlas');
        return readFileSync(new URL('./lookup.json', import.meta.url)).length;
      }`),
    'app/lookup.json': '{}',
    'node_modules/atlas/package.json': '{"name":"atlas"}',
    'node_modules/atlas/index.js': "require('node:fs').readFileSync(__dirname + '/map.dat');",
    'node_modules/atlas/map.dat': '',
  });
  expect(warnings).toEqual([
    "pipeline.ts refers to lookup.json, which is not deployed. Add 'lookup.json' to bundling.files.",
    "lmdb has a native binary, which bundling leaves out. Add 'lmdb' to bundling.nodeModules.",
    "atlas refers to files beside its code, which bundling leaves out. Add 'atlas' to bundling.nodeModules.",
  ]);
});

const READS_AS_IT_LOADS = `
  import { readFileSync } from 'node:fs';
  const lookup = readFileSync(new URL('./lookup.json', import.meta.url));
  const use = () => lookup.length;`;

test('a bundle that does not load is refused, with the cause and the remedy', () => {
  const files = { 'app/pipeline.ts': pipelineOf(READS_AS_IT_LOADS), 'app/lookup.json': '{}' };
  expect(() => synthesize(files)).toThrow(
    /does not load once it is bundled.*ENOENT.*<asset>.*lookup.json.*Add 'lookup.json' to bundling.files/s,
  );
});

test('so is one whose only function is a parse', () => {
  const pipeline = pipelineOf(READS_AS_IT_LOADS, "files: '*', *parse() { yield [{ id: use() }]; }");
  expect(() => synthesize({ 'app/pipeline.ts': pipeline, 'app/lookup.json': '{}' })).toThrow(
    'does not load once it is bundled',
  );
});

test('a pipeline with no functions needs none of the files that it reads as it loads', () => {
  const pipeline = pipelineOf(READS_AS_IT_LOADS, "files: '*'");
  expect(synthesize({ 'app/pipeline.ts': pipeline, 'app/lookup.json': '{}' }).warnings).toEqual([]);
});

test.each([
  [{ files: ['data/*.csv'] }, 'data/*.csv matches no file'],
  [{ nodeModules: ['absent'] }, 'absent is not installed'],
  [{ nodeModules: ['../lmdb'] }, "give a package's name"],
  [{ file: ['a'] }, 'Did you mean files?'],
])('bundling: %j is refused', (bundling, message) => {
  const files = { 'app/pipeline.ts': pipelineOf('const use = () => 1;') };
  expect(() => synthesize(files, bundling)).toThrow(message);
});
