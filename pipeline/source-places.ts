// The user's code runs compiled, and Node's own source maps reach neither jiti's modules nor, at a
// bearable cost, a bundle. So stack traces are corrected here, when one is read.

/** Lines and columns count from 1. */
export interface Place {
  readonly file: string;
  readonly line: number;
  readonly column: number;
}

/** Where a place in compiled code was written, or undefined if it is not the user's. */
export type FindSource = (compiled: Place) => Place | undefined;

/** By a bundle's line: each column at which a piece of the user's code starts, and its source. */
export type BundlePlaces = Record<number, [column: number, source: Place][]>;

/** Holds the `BundlePlaces`, beside the bundle. */
export const PLACES_FILE = 'places.json';

/** From here on, this process's stack traces name the places that `findSource` gives. */
export function pointStacksAtSource(findSource: FindSource): void {
  const format =
    Error.prepareStackTrace ??
    ((error: Error, sites: NodeJS.CallSite[]): string => [error, ...sites].join('\n    at '));
  Error.prepareStackTrace = (error, sites): unknown =>
    format(
      error,
      sites.map((site) => atSource(site, findSource)),
    );
}

function atSource(site: NodeJS.CallSite, findSource: FindSource): NodeJS.CallSite {
  const [file, line, column] = [site.getFileName(), site.getLineNumber(), site.getColumnNumber()];
  if (!file || !line || !column) return site;
  try {
    const source = findSource({ file, line, column });
    if (!source) return site;
    const text = String(site).replace(
      `${file}:${line}:${column}`,
      () => `${source.file}:${source.line}:${source.column}`,
    );
    // A call site's methods work only on the call site itself.
    return new Proxy(site, {
      get: (_site, name) =>
        name === 'toString' ? () => text : Reflect.get(site, name)?.bind(site),
    });
  } catch {
    // To throw here would hide the error whose stack this is.
    return site;
  }
}
