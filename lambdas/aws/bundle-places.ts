import { readFileSync } from 'node:fs';
import {
  type BundlePlaces,
  PLACES_FILE,
  pointStacksAtSource,
} from '../../pipeline/source-places.ts';

/** Makes the frames of the user's code in this bundle name the files that it was built from. */
export function pointStacksAtProject(): void {
  const bundle = import.meta.url;
  let places: BundlePlaces | undefined;
  pointStacksAtSource(({ file, line, column }) => {
    if (file !== bundle) return undefined;
    places ??= JSON.parse(readFileSync(new URL(PLACES_FILE, bundle), 'utf8')) as BundlePlaces;
    return places[line]?.findLast(([start]) => start <= column)?.[1];
  });
}
