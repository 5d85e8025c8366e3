import { existsSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Metafile } from 'esbuild';
import { packageFile } from '../../../pipeline/package-file.ts';
import { reach } from '../../../pipeline/reach.ts';
import { duckDbBindings } from './duckdb-binding.ts';
import { installedPackage, isNative, manifestOf } from './packages.ts';
import { isWithin, portablePath } from './paths.ts';
import type { ProjectTree } from './project-tree.ts';
import { packagesRequiredAtRunTime, pathsBeside, pathsFromWorkingFolder } from './references.ts';
import type { BundleRequest, BundleWarning } from './request.ts';

const PACKAGE_FOLDER = /^.*[\\/]node_modules[\\/]((?:@[^\\/]+[\\/])?[^\\/]+)/;
const DRIVERS = ['pg', 'mysql2'];

/** Warns of what the user's code will look for at run time, and the asset does not have. */
export function missingFromAsset(
  request: BundleRequest,
  { inputs, outputs }: Metafile,
  project: ProjectTree,
): BundleWarning[] {
  const home = dirname(request.entry);
  const importsOf = (module: string): string[] =>
    (inputs[portablePath(home, module)]?.imports ?? [])
      .filter(({ external }) => !external)
      .map(({ path }) => resolve(home, path))
      .filter((path) => existsSync(path) && !isWithin(packageFile('dist'), path));

  const modules = [...project.modules].sort();
  const imported = new Set(modules.flatMap(importsOf).filter((path) => !project.modules.has(path)));
  const warnings = [
    ...modules.flatMap((module) => missingForModule(module, request, project)),
    ...missingDrivers(request, outputs),
    ...[...imported].flatMap((module) => missingForPackage(module, importsOf)),
  ];
  return [...new Map(warnings.map((warning) => [warning.message, warning])).values()];
}

/** The bundle still imports a driver that a connector in use needs, and that could not be found. */
function missingDrivers(
  { nodeModules }: BundleRequest,
  outputs: Metafile['outputs'],
): BundleWarning[] {
  const left = Object.values(outputs).flatMap(({ imports }) => imports.map(({ path }) => path));
  return DRIVERS.filter((name) => left.includes(name) && !nodeModules.includes(name)).map(
    (name) => ({
      id: 'missingPackage',
      message: `The pipeline needs the database driver ${name}, which is not installed. Run npm install ${name}.`,
    }),
  );
}

function missingForModule(
  module: string,
  { entry, nodeModules }: BundleRequest,
  { files }: ProjectTree,
): BundleWarning[] {
  const home = dirname(entry);
  const source = readFileSync(module, 'utf8');
  const name = portablePath(home, module);
  const paths = [...pathsBeside(module, source), ...pathsFromWorkingFolder(home, source)]
    .filter((path) => isData(path, module) && !files.some((file) => isWithin(path, file)))
    .map((path) => portablePath(home, path));
  const packages = packagesRequiredAtRunTime(source).filter(
    (required) => !nodeModules.includes(required) && installedPackage(required, dirname(module)),
  );
  return [
    ...paths.map(
      (path): BundleWarning => ({
        id: 'missingFile',
        message: `${name} refers to ${path}, which is not deployed. Add '${path}' to bundling.files.`,
      }),
    ),
    ...packages.map((required) =>
      missingPackage(required, `${name} loads ${required} with a require of its own`),
    ),
  ];
}

/** Looks through a package that the user's code imports, and all that it imports in turn. */
function missingForPackage(
  first: string,
  importsOf: (module: string) => string[],
): BundleWarning[] {
  const name = PACKAGE_FOLDER.exec(first)?.[1]?.replace('\\', '/');
  if (!name) return [];
  const modules = reach([first], importsOf);
  const folders = new Set([...modules].flatMap((path) => PACKAGE_FOLDER.exec(path)?.[0] ?? []));
  // The asset always has DuckDB's binary.
  folders.delete(duckDbBindings());
  const native = [...folders].find(isNative);
  if (native) {
    const holder = manifestOf(native).name;
    const where = holder === name ? '' : `, in ${holder}`;
    return [missingPackage(name, `${name} has a native binary${where}`)];
  }

  const readsFiles = [...modules].some((module) =>
    pathsBeside(module, readFileSync(module, 'utf8')).some((path) => isData(path, module)),
  );
  return readsFiles ? [missingPackage(name, `${name} refers to files beside its code`)] : [];
}

/** A folder that holds the module itself is only the start of a longer path. */
function isData(path: string, module: string): boolean {
  return !isWithin(path, module) && existsSync(path);
}

function missingPackage(name: string, reason: string): BundleWarning {
  return {
    id: 'missingPackage',
    message: `${reason}, which bundling leaves out. Add '${name}' to bundling.nodeModules.`,
  };
}
