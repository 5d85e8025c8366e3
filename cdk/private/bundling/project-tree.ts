import { chmodSync, copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, extname, join, relative } from 'node:path';
import type { Loader, Plugin } from 'esbuild';
import { packageFile } from '../../../pipeline/package-file.ts';
import { matchingFiles } from './matching-files.ts';
import { MODULE_META } from './options.ts';
import { isWithin, portablePath } from './paths.ts';
import { PROJECT_FOLDER } from './request.ts';

/** A function of the bundle. It gives the `import.meta` of a path from the pipeline file's folder. */
export const MODULE_AT = '__steplakeModuleAt';

/**
 * The user's folders, as the asset mirrors them. A bundle is one file, so each of the user's
 * modules is told that it is still in its own folder, where the files beside it are copied.
 */
export class ProjectTree {
  readonly files: readonly string[];
  readonly modules = new Set<string>();

  readonly plugin: Plugin = {
    name: 'project-tree',
    setup: (bundler) => {
      bundler.onLoad({ filter: /\.([cm]?[jt]s|[jt]sx)$/ }, ({ path }) => {
        if (!this.isUsers(path)) return undefined;
        this.modules.add(path);
        return {
          contents: this.preambleOf(path) + readFileSync(path, 'utf8').replace(/^\uFEFF?#!.*/, ''),
          loader: extname(path).replace(/^\.[cm]?/, '') as Loader,
        };
      });
    },
  };

  /** `home` is the pipeline file's folder, which the patterns are relative to. */
  constructor(
    private readonly home: string,
    patterns: readonly string[],
  ) {
    this.files = patterns.flatMap((pattern) => matchingFiles(home, pattern));
  }

  /** It joins a module's first line, so that esbuild's errors keep their line numbers. */
  preambleOf(module: string): string {
    const place = JSON.stringify(portablePath(this.home, module));
    return `const ${MODULE_META} = /* @__PURE__ */ ${MODULE_AT}(${place}); `;
  }

  /** The code that must come before the bundle. It is known once every module has been loaded. */
  prologue(): string {
    const home = `${PROJECT_FOLDER}/${portablePath(this.root(), this.home)}`;
    return `function ${MODULE_AT}(place) {
  const { dirname, join } = process.getBuiltinModule('path');
  const filename = join(import.meta.dirname, ${JSON.stringify(home)}, place);
  const url = process.getBuiltinModule('url').pathToFileURL(filename).href;
  return { ...import.meta, url, filename, dirname: dirname(filename) };
}`;
  }

  copyTo(asset: string): void {
    const root = this.root();
    const prepared = (path: string): string => {
      const copy = join(asset, PROJECT_FOLDER, relative(root, path));
      mkdirSync(dirname(copy), { recursive: true });
      return copy;
    };
    // A zip drops empty folders, and a path such as `lib/../data` needs each one on its way.
    for (const module of this.modules) writeFileSync(prepared(join(dirname(module), '.keep')), '');
    for (const file of new Set(this.files)) {
      const copy = prepared(file);
      copyFileSync(file, copy);
      // Neither Lambda nor an engine runs as the files' owner.
      chmodSync(copy, 0o755);
    }
  }

  private isUsers(path: string): boolean {
    const isInstalled = portablePath(this.home, path).split('/').includes('node_modules');
    return !isInstalled && !isWithin(packageFile('dist'), path);
  }

  /** The deepest folder that holds every module and every file. */
  private root(): string {
    let root = this.home;
    for (const path of [...this.modules, ...this.files])
      while (!isWithin(root, path) && root !== dirname(root)) root = dirname(root);
    return root;
  }
}
