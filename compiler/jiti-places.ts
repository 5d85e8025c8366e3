import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { createJiti } from 'jiti';
import { type Place, pointStacksAtSource } from '../pipeline/source-places.ts';

/** jiti puts this before the first line of a module. */
const WRAPPER =
  '(async function (exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve) { ';
const INLINE_MAP = /sourceMappingURL=data:\S*base64,(\S+)\s*(?:\/\*.*\*\/\s*)?$/;

let maps: Map<string, SourceMap> | undefined;

/** Call it before each load, as the files may have changed since the last. */
export function pointStacksAtTypeScript(): void {
  if (!maps) pointStacksAtSource(findSource);
  maps = new Map();
}

function findSource({ file, line, column }: Place): Place | undefined {
  if (!/\.([cm]?ts|tsx)$/.test(file) || file.includes('node_modules')) return undefined;
  const map = maps?.get(file) ?? mapOf(file);
  maps?.set(file, map);
  const entry = map.findEntry(line - 1, column - 1 - (line === 1 ? WRAPPER.length : 0));
  if (!('originalLine' in entry)) return undefined;
  return { file, line: entry.originalLine + 1, column: entry.originalColumn + 1 };
}

/** The file is compiled a second time, so that a run without errors pays nothing for maps. */
function mapOf(filename: string): SourceMap {
  const source = readFileSync(filename, 'utf8');
  const jiti = createJiti(filename, { sourceMaps: true });
  const code = jiti.transform({ source, filename, ts: true, async: true });
  const [, encoded = ''] = INLINE_MAP.exec(code) ?? [];
  return new SourceMap(JSON.parse(Buffer.from(encoded, 'base64').toString()));
}
