import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parquetMetadata, parquetSchema } from 'hyparquet';
import { filesIn, ledgerEntries } from '../fixtures/format-1/archive.mjs';

// Below these, the keys are the user's data or Step Functions' language.
const OPAQUE = /(^|\.)(cursor|partitionValues|minValues|maxValues|nullCount|definition|input)$/;
// The keys of these are names from the pipeline.
const BY_NAME = /(^|\.)(positions|pins)$/;

/** The dotted path of each field in a JSON value. A list adds nothing to the path. */
export function fieldsOf(value, path = ''): string[] {
  if (Array.isArray(value)) return [path, ...value.flatMap((item) => fieldsOf(item, path))];
  if (value === null || typeof value !== 'object' || OPAQUE.test(path)) return [path];
  return Object.entries(value).flatMap(([key, item]) =>
    fieldsOf(item, [path, BY_NAME.test(path) ? '*' : key].filter(Boolean).join('.')),
  );
}

/** A ledger key with a mark for each part that varies. Numbers keep their widths, to sort by. */
const kindOf = (key: string[]) =>
  key
    .join(' ')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]{12}Z/g, '<time>')
    .replace(/\d{8}-\d{6}-[0-9a-f]{6}/g, '<run>')
    .replace(/[0-9a-f]{20,}/g, ({ length }) => `<hash of ${length}>`)
    .replace(/\b(bronze|silver|gold|effect|handoff|health):\w+/g, '<node>')
    .replace(/(?<=[#/])\d+/g, ({ length }) => 'n'.repeat(length));

function gather(pairs: [string, string[]][]): Record<string, string[]> {
  const kinds = [...new Set(pairs.map(([kind]) => kind))].sort();
  const namesOf = (kind) => pairs.flatMap(([its, names]) => (its === kind ? names : []));
  return Object.fromEntries(kinds.map((kind) => [kind, [...new Set(namesOf(kind))].sort()]));
}

/** The fields of the projects' ledger records, by the shape of their keys. */
export async function ledgerNames(...projects) {
  const entries = (await Promise.all(projects.map(({ folder }) => ledgerEntries(folder)))).flat();
  return gather(entries.map(({ key, json }) => [kindOf(key), fieldsOf(JSON.parse(json))]));
}

/** The fields and columns of the files that only steplake reads, by their folder. */
export function lakeNames(...projects) {
  const paths = projects.flatMap(({ folder }) => {
    const lake = join(folder, '.steplake/lake');
    return filesIn(lake).map((name) => join(lake, name));
  });
  return gather(
    paths.flatMap((path) => {
      const [, table, folder] = /(\w+\/\w+)\/(_steplake\/\w+)\//.exec(path) ?? [];
      const kind = folder ?? /_health\/\w+/.exec(path)?.[0];
      if (!kind) return [];
      const bytes = readFileSync(path);
      if (path.endsWith('.json')) return [[kind, fieldsOf(JSON.parse(bytes.toString()))]];
      const { children } = parquetSchema(parquetMetadata(new Uint8Array(bytes).buffer));
      return [[table ? `${table}/${kind}` : kind, children.map(({ element }) => element.name)]];
    }),
  );
}
