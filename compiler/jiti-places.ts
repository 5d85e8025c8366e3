import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { createJiti } from 'jiti';
import { type Place, pointStacksAtSource } from '../pipeline/source-places.ts';

/** jiti puts this before the first line of a module. */
const WRAPPER =
  '(async function (exports, require, module, __filename, __dirname, jitiImport, jitiESMResolve) { ';
const INLINE_MAP = /sourceMappingURL=data:\S*base64,(\S+)\s*(?:\/\*.*\*\/\s*)?$/;

interface Mapped {
  readonly map: SourceMap;
  readonly lines: readonly string[];
}

let maps: Map<string, Mapped> | undefined;

/** Call it before each load, as the files may have changed since the last. */
export function pointStacksAtTypeScript(): void {
  if (!maps) pointStacksAtSource(findSource);
  maps = new Map();
}

function findSource({ file, line, column }: Place): Place | undefined {
  if (!/\.([cm]?ts|tsx)$/.test(file) || file.includes('node_modules')) return undefined;
  const mapped = maps?.get(file) ?? mapOf(file);
  maps?.set(file, mapped);
  const { map, lines } = mapped;
  const entry = map.findEntry(line - 1, column - 1 - (line === 1 ? WRAPPER.length : 0));
  if (!('originalLine' in entry)) return undefined;
  const text = lines[entry.originalLine] ?? '';
  const before = text.slice(0, entry.originalColumn);
  // A compiled call of an import is placed at its parenthesis, where Node would give its name.
  const lead = text[before.length] === '(' ? before.replace(/[\w$]{1,200}$/, '') : before;
  return { file, line: entry.originalLine + 1, column: lead.length + 1 };
}

/** The file is compiled a second time, so that a run without errors pays nothing for maps. */
function mapOf(filename: string): Mapped {
  const source = readFileSync(filename, 'utf8');
  const jiti = createJiti(filename, { sourceMaps: true });
  const code = jiti.transform({ source, filename, ts: true, async: true });
  const [, encoded = ''] = INLINE_MAP.exec(code) ?? [];
  const map = new SourceMap(JSON.parse(Buffer.from(encoded, 'base64').toString()));
  return { map, lines: source.split('\n') };
}
