import { SourceMap } from 'node:module';
import { resolve } from 'node:path';
import type { BundlePlaces } from '../../../pipeline/source-places.ts';
import { portablePath } from './paths.ts';
import type { ProjectTree } from './project-tree.ts';

/**
 * The part of a bundle's source map that is about the user's modules. The whole is megabytes, which
 * a worker would have to read for any error. `home` is the folder that the map's paths start from.
 */
export function userPlaces(
  bundle: { readonly code: string; readonly map: string; readonly linesBefore: number },
  home: string,
  project: ProjectTree,
): BundlePlaces {
  const map = new SourceMap(JSON.parse(bundle.map));
  const places: BundlePlaces = {};
  for (const [line, text] of bundle.code.split('\n').entries()) {
    const pieces: BundlePlaces[number] = [];
    for (let column = text.length; column >= 0; ) {
      const entry = map.findEntry(line, column);
      if (!('originalLine' in entry) || entry.generatedLine !== line) break;
      const path = resolve(home, decodeURIComponent(entry.originalSource));
      if (!project.modules.has(path)) break;
      const shift = entry.originalLine === 0 ? project.preambleOf(path).length : 0;
      const source = {
        file: `./${portablePath(home, path)}`,
        line: entry.originalLine + 1,
        column: Math.max(1, entry.originalColumn + 1 - shift),
      };
      pieces.unshift([entry.generatedColumn + 1, source]);
      column = entry.generatedColumn - 1;
    }
    if (pieces.length > 0) places[bundle.linesBefore + line + 1] = pieces;
  }
  return places;
}
