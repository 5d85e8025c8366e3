import { formatNamedBy, formatOf } from '../../lambdas/sources/files/file-kinds.ts';
import { MAX_LINES_ABOVE_HEADER } from '../../lambdas/sources/files/header-names.ts';
import { type LandedFile, localCopy } from '../../lambdas/sources/files/landed-file.ts';
import { peek } from '../../lambdas/sources/files/peek-file.ts';
import { openParquet } from '../../lambdas/sources/files/read-parquet.ts';
import { dataAmong, filesAmong, requireOutermost } from '../../lambdas/sources/files/read-zip.ts';
import { filledSheets, firstRows } from '../../lambdas/sources/files/xlsx/read-xlsx.ts';
import { textsOf } from '../../lambdas/sources/files/xlsx/sheet-rows.ts';
import { openWorkbook } from '../../lambdas/sources/files/xlsx/workbook.ts';
import { withArchive } from '../../lambdas/sources/files/zip-archive.ts';
import { declaredTypeFor } from '../../lambdas/sources/text/typed-rows.ts';
import type { Workspace } from '../../lambdas/sql/workspace.ts';
import { isArchive, memberKey } from '../../pipeline/archive-members.ts';
import type { FileFormat, ParsingOptions } from '../../pipeline/definition.ts';
import { groupBy } from '../../pipeline/group-by.ts';
import { identifier } from '../../pipeline/sql.ts';
import { listSome } from '../../pipeline/text.ts';
import { describeCsv } from './describe-csv.ts';
import { describeJson } from './describe-json.ts';
import { exactGlob } from './globs.ts';
import { guessHeader } from './guess-header.ts';
import { signatureOf, type TableShape } from './table-shape.ts';

export interface DescribeContext {
  readonly workspace: Workspace;
  readonly encoding: string;
  /** What the user's flags have settled. */
  readonly given: ParsingOptions;
  /** Names a workbook's sheet even if it has no other. */
  readonly namesOnlySheet?: boolean;
}

type Describe = (
  file: LandedFile,
  context: DescribeContext,
) => Promise<TableShape | TableShape[] | undefined>;

const describeDelimited: Describe = (file, { encoding, given: { records: _records, ...given } }) =>
  describeCsv(file, encoding, given);

const DESCRIBERS: Readonly<Record<FileFormat, Describe>> = {
  csv: describeDelimited,
  tsv: describeDelimited,
  json: (file, { encoding, given }) => describeJson(file, 'json', encoding, given.records),
  jsonl: (file, { encoding, given }) => describeJson(file, 'jsonl', encoding, given.records),
  parquet: describeParquet,
  xlsx: describeWorkbook,
};

/** The tables in a file: one as a rule, several in a workbook or an archive, and none in an empty file. */
export async function describeFile(
  landed: LandedFile,
  context: DescribeContext,
): Promise<TableShape[]> {
  const file = await peek(landed);
  try {
    if (isArchive(file.key)) return await describeArchive(file, context);
    const format = formatOf(file, undefined);
    const shapes = await DESCRIBERS[format](file, context);
    const isImplied = format === (formatNamedBy(file.key) ?? 'csv');
    return [shapes ?? []].flat().map((shape) => (isImplied ? shape : { ...shape, format }));
  } finally {
    await file.close();
  }
}

async function describeParquet(
  file: LandedFile,
  { workspace }: DescribeContext,
): Promise<TableShape[]> {
  const path = await localCopy(file, workspace);
  if (!path) return [];
  const { scan, fields } = await openParquet(file, [path], workspace);
  const typed = [];
  for (const field of fields) {
    const [type, name] = [declaredTypeFor(field.type), identifier(field.name)];
    // Impala and older versions of Spark write text as plain bytes.
    const isText =
      type === 'binary' &&
      (await workspace.db.count(
        `${scan} where ${name} is not null and (try(decode(${name})) is null or contains(try(decode(${name})), chr(0)))`,
      )) === 0;
    typed.push({ name: field.name, type: isText ? ('string' as const) : type });
  }
  return [{ fields: typed, notes: [], rows: await workspace.db.count(scan) }];
}

async function describeWorkbook(file: LandedFile, context: DescribeContext): Promise<TableShape[]> {
  const path = await localCopy(file, context.workspace);
  if (!path) return [];
  return withArchive(file, { path, what: 'workbook' }, async (members) => {
    const workbook = await openWorkbook(file.key, members);
    const sheets = await filledSheets(workbook);
    const shapes: TableShape[] = [];
    for (const sheet of sheets) {
      const top = await firstRows(workbook, sheet, 2 * MAX_LINES_ABOVE_HEADER);
      const lines = top.map((row) => ({ line: row.line, cells: textsOf(row) }));
      const { header, fields, notes } = guessHeader(file, lines, 'row', context.given.header);
      const title = sheets.length > 1 || context.namesOnlySheet ? sheet.name : undefined;
      shapes.push({
        fields,
        notes,
        title,
        parsing: { sheet: title, header: header ? undefined : false },
      });
    }
    return shapes;
  });
}

/** Members with the same fields are one table. */
async function describeArchive(file: LandedFile, context: DescribeContext): Promise<TableShape[]> {
  const path = await localCopy(file, context.workspace);
  if (!path) return [];
  return withArchive(file, { path, what: 'zip archive' }, async (all) => {
    const members = filesAmong(all);
    const data = dataAmong(members);
    const found: { name: string; shape: TableShape }[] = [];
    for (const { name, open } of data) {
      const member = { key: memberKey(file.key, name), open };
      if (isArchive(name)) requireOutermost(member);
      for (const shape of await describeFile(member, context)) found.push({ name, shape });
    }

    const tables = [...groupBy(found, ({ shape }) => signatureOf(shape)).values()];
    const others = members.filter((member) => !data.includes(member)).map(({ name }) => name);
    return tables.map((table) => {
      const [{ name, shape }] = table as [(typeof found)[number]];
      const names = table.map((member) => member.name);
      const isAll = names.length === members.length || (tables.length === 1 && others.length === 0);
      const counts = table.map((member) => member.shape.rows ?? Number.NaN);
      const rows = counts.reduce((sum, one) => sum + one);
      return {
        ...shape,
        rows: Number.isNaN(rows) ? undefined : rows,
        title: shape.title ?? (tables.length > 1 ? name.replace(/^.*\/|\..*$/g, '') : undefined),
        parsing: {
          ...shape.parsing,
          members: isAll ? undefined : membersGlob(names, tables.length),
        },
        notes: [
          ...shape.notes,
          ...(others.length > 0 ? [`It does not read ${listSome(others)}.`] : []),
        ],
      };
    });
  });
}

/** By extension where that is enough, so that the members of later archives are found too. */
function membersGlob(names: readonly string[], tables: number): string {
  const extensions = [...new Set(names.map((name) => `**/*${/\.\w+(\.gz)?$/i.exec(name)?.[0]}`))];
  const patterns = tables === 1 ? extensions : names.map(exactGlob);
  return patterns.length === 1 ? (patterns[0] as string) : `{${patterns.join(',')}}`;
}
