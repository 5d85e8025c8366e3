// Each block is a whole module. One that starts with `// name.ts` can be imported by its page's other blocks.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../pipeline/package-file.ts';
import { fileNamedBy, PAGES, tokensOf } from './pages.ts';

const WRONG_BLOCK = "import { definePipeline } from 'steplake';\ndefinePipeline({ name: 1 });";

function writeBlocks(folder: string, blocks: string[]) {
  for (const [index, code] of blocks.entries()) {
    const named = join(folder, fileNamedBy(code) ?? `block-${index + 1}.ts`);
    const path = existsSync(named) ? named.replace(/\.ts$/, `-${index + 1}.ts`) : named;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, code);
  }
}

test('every TypeScript block compiles against the package, as its users import it', () => {
  const project = mkdtempSync(join(tmpdir(), 'steplake-docs-'));
  onTestFinished(() => rmSync(project, { recursive: true }));
  for (const page of PAGES) {
    const blocks = tokensOf(page, 'code').filter(({ lang }) =>
      /^(ts|typescript)\b/.test(lang ?? ''),
    );
    writeBlocks(
      join(project, page),
      blocks.map(({ text }) => text),
    );
  }
  writeBlocks(join(project, 'wrong'), [WRONG_BLOCK]);
  symlinkSync(packageFile('node_modules'), join(project, 'node_modules'));
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  const compilerOptions = {
    target: 'es2023',
    module: 'nodenext',
    types: ['node'],
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
    paths: {
      steplake: [packageFile('dist/pipeline/index.d.ts')],
      'steplake/*': [packageFile('dist/*/index.d.ts')],
    },
  };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions }));

  const { stdout } = spawnSync(packageFile('node_modules/.bin/tsc'), ['--pretty', 'false'], {
    cwd: project,
    encoding: 'utf8',
  });
  const errors = stdout.split('\n').filter((line) => /error TS\d+/.test(line));
  // The wrong block shows that types were checked: a syntax error anywhere would prevent that.
  expect(errors.join('\n')).toMatch(/^wrong\/block-1\.ts\(2,\d+\): error TS2322[^\n]*$/);
});
