import { realpathSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { build, type Plugin } from 'esbuild';
import { packageFile } from '../../../pipeline/package-file.ts';
import { PLACES_FILE } from '../../../pipeline/source-places.ts';
import { addDuckDbBinding } from './duckdb-binding.ts';
import { requireLoadable } from './load-check.ts';
import { missingFromAsset } from './missing.ts';
import { addNodeModules } from './node-modules.ts';
import { BUNDLE } from './options.ts';
import { placesOf } from './packages.ts';
import { MODULE_AT, ProjectTree } from './project-tree.ts';
import { type BundleRequest, type BundleWarning, CHILD_FILE } from './request.ts';
import { userPlaces } from './user-places.ts';

/** A binary cannot be bundled. Packages often try several, so only loading one is an error. */
const NO_BINARIES: Plugin = {
  name: 'no-binaries',
  setup(bundler) {
    bundler.onLoad({ filter: /\.node$/ }, () => ({
      contents:
        "throw new Error('A native binary cannot be bundled. Add its package to bundling.nodeModules.');",
    }));
  },
};

/** Puts the worker's child process into an asset: the user's code, and all that it needs. */
export async function bundleChild(given: BundleRequest): Promise<BundleWarning[]> {
  // esbuild names each module by its real path.
  const request = { ...given, entry: realpathSync(given.entry) };
  const { entry, folder, cpu, files, nodeModules, runsUserCode } = request;
  const project = new ProjectTree(dirname(entry), files);
  const binaryWarnings = addNodeModules(request);
  addDuckDbBinding(folder, cpu);

  const { outputFiles, metafile } = await build({
    ...BUNDLE,
    stdin: { contents: childSource(entry), resolveDir: dirname(entry) },
    absWorkingDir: dirname(entry),
    alias: {
      steplake: packageFile('dist/pipeline/index.js'),
      'steplake/connectors': packageFile('dist/connectors/index.js'),
    },
    // A linked steplake finds the connectors' drivers among the project's packages.
    nodePaths: placesOf('', dirname(entry)),
    external: ['@duckdb/node-bindings-*', ...nodeModules],
    plugins: [project.plugin, NO_BINARIES],
    metafile: true,
    write: false,
    // Nothing is written there. It makes the map's paths start from the pipeline's folder.
    outfile: CHILD_FILE,
    sourcemap: 'external',
    sourcesContent: false,
  });
  const [code = '', map = ''] = [CHILD_FILE, '.map'].map(
    (ending) => outputFiles.find(({ path }) => path.endsWith(ending))?.text,
  );
  const prologue = project.prologue();
  const linesBefore = prologue.split('\n').length;
  const places = userPlaces({ code, map, linesBefore }, dirname(entry), project);
  writeFileSync(join(folder, CHILD_FILE), `${prologue}\n${code}`);
  writeFileSync(join(folder, PLACES_FILE), JSON.stringify(places));
  project.copyTo(folder);

  const warnings = runsUserCode
    ? [...binaryWarnings, ...missingFromAsset(request, metafile, project)]
    : [];
  requireLoadable(request, warnings);
  return warnings;
}

function childSource(entry: string): string {
  return `
    import { startChild } from ${JSON.stringify(packageFile('dist/lambdas/aws/child-main.js'))};
    process.chdir(${MODULE_AT}('.').filename);
    await startChild(async () => (await import(${JSON.stringify(entry)})).default);`;
}
