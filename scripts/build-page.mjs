// Bundles the script and the styles of `steplake ui`. Their libraries are then no dependency of the package.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

export async function buildPage() {
  const { metafile } = await build({
    entryPoints: [{ in: 'cli/ui/app/main.tsx', out: 'app.bundle' }],
    outdir: 'dist/cli/ui',
    bundle: true,
    minify: true,
    format: 'iife',
    target: ['chrome120', 'firefox120', 'safari17'],
    metafile: true,
    logLevel: 'error',
  });
  const script = 'dist/cli/ui/app.bundle.js';
  const folders = Object.keys(metafile.outputs[script].inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  // A saved page is a copy of these libraries, so it carries their licences.
  const licences = [...new Set(folders)].sort().map(licenceOf).join('\n\n');
  writeFileSync(
    script,
    `${readFileSync(script, 'utf8')}/*\n${licences.replaceAll('*/', '* /')}\n*/\n`,
  );
}

function licenceOf(folder) {
  const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
  const file = readdirSync(folder).find((one) => /^licen[cs]e/i.test(one));
  // A browser reads CR LF as LF, and the script would then not match its hash in the page's policy.
  const text = file ? readFileSync(`${folder}/${file}`, 'utf8').replaceAll('\r', '') : license;
  return `${name}\n\n${text.trim()}`;
}
