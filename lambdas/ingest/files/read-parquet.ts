import { createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { type DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { messageOf, truncate } from '../../../pipeline/error-record.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { looseName } from '../../../pipeline/schema/columns.ts';
import { identifier, jsonPointer, literal } from '../../../pipeline/sql.ts';
import { listSome } from '../../../pipeline/text.ts';
import type { ResultColumn } from '../../duckdb/database.ts';
import { toDeltaType } from '../../duckdb/types.ts';
import type { Workspace } from '../../duckdb/workspace.ts';
import { pathSegments } from '../text/field-text.ts';
import { isNumeric } from '../text/respell.ts';
import type { TextRows } from '../text/text-rows.ts';
import { bytesOf, type LandedFile, unreadable } from './landed-file.ts';

/** Typed values go through text too, so that `1.5` is no more an integer here than in a CSV file. */
export async function readParquet(file: LandedFile, rows: TextRows): Promise<void> {
  const opened = await openParquet(file, rows.workspace);
  if (!opened) return;
  const { scan, fields } = opened;
  const locate = (column: DeclaredColumn): ReturnType<typeof fieldOf> => fieldOf(column, fields);

  const used = new Set(rows.columns.map((column) => locate(column)?.field));
  const missing = rows.reading.columns.filter((column) => !locate(column)).map(({ name }) => name);
  if (missing.length === rows.reading.columns.length) {
    const names = listSome(
      fields.map(({ name }) => name),
      20,
    );
    throw unreadable(
      file,
      `it has none of the declared columns, only ${names}`,
      "Mend the entity's columns.",
    );
  }
  await rows.settle(file.key, {
    extra: fields.filter((field) => !used.has(field)).map(({ name }) => name),
    missing,
  });

  const values = rows.columns.flatMap((column) => {
    const found = locate(column);
    if (!found) return [];
    const text = textSql(identifier(found.field.name), found.field.type, found.below, column);
    const native = isNumeric(column.type) && found.field.type.typeId !== DuckDBTypeId.VARCHAR;
    const spelled =
      native && rows.reading.decimalSeparator === ',' ? `replace(${text}, '.', ',')` : text;
    return `${spelled} as ${identifier(column.name)}`;
  });
  await asParquet(
    file,
    rows.insert(`select ${literal(file.key)} as ${SOURCE_FILE}, ${values} from ${scan}`),
  );
}

/** Undefined for an empty file. */
export async function openParquet(
  file: LandedFile,
  workspace: Workspace,
): Promise<{ scan: string; fields: ResultColumn[] } | undefined> {
  const path = workspace.newPath();
  await pipeline(bytesOf(file), createWriteStream(path));
  if ((await stat(path)).size === 0) return undefined;
  const scan = `read_parquet(${literal(path)}, hive_partitioning = false)`;
  return { scan, fields: await asParquet(file, workspace.db.columnsOf(`from ${scan}`)) };
}

function fieldOf(
  { name, path }: DeclaredColumn,
  fields: readonly ResultColumn[],
): { field: ResultColumn; below: string[] } | undefined {
  const named = (wanted: string): ResultColumn | undefined =>
    fields.find((field) => looseName(field.name) === looseName(wanted));
  const whole = named(path ?? name);
  if (whole) return { field: whole, below: [] };
  const [top = '', ...below] = pathSegments(path ?? '');
  const field = path ? named(top) : undefined;
  return field && { field, below };
}

/** Walks a path by the file's own types, since a detour through JSON would round long decimals. */
function textSql(
  value: string,
  type: DuckDBType,
  below: readonly string[],
  column: DeclaredColumn,
): string {
  const [segment, ...rest] = below;
  if (segment === undefined) {
    const nested = typeof toDeltaType(type) !== 'string';
    const asJson = nested || (column.type === 'json' && type.typeId !== DuckDBTypeId.VARCHAR);
    return asJson ? `to_json(${value})::varchar` : `${value}::varchar`;
  }
  if (type.typeId === DuckDBTypeId.STRUCT) {
    const index = type.entryNames.findIndex((name) => looseName(name) === looseName(segment));
    const entry = type.entryTypes[index];
    if (entry) return textSql(`struct_extract_at(${value}, ${index + 1})`, entry, rest, column);
  }
  if (type.typeId === DuckDBTypeId.LIST && /^\d{1,9}$/.test(segment)) {
    return textSql(`${value}[${Number(segment) + 1}]`, type.valueType, rest, column);
  }
  if (type.typeId === DuckDBTypeId.MAP)
    return textSql(`${value}[${literal(segment)}]`, type.valueType, rest, column);
  if (type.typeId !== DuckDBTypeId.VARCHAR) return 'null::varchar';
  const extract = column.type === 'json' ? 'json_extract' : 'json_extract_string';
  return `${extract}(${value}, ${jsonPointer(below)})::varchar`;
}

async function asParquet<Result>(file: LandedFile, reading: Promise<Result>): Promise<Result> {
  try {
    return await reading;
  } catch (error) {
    const message = messageOf(error);
    if (/Out of Memory|No space left/i.test(message)) throw error;
    const cause = truncate(message.split('\n', 1)[0]?.replace(/ ?['"]\/\S+['"]/g, '') ?? '', 200);
    throw unreadable(file, `it is not sound Parquet (${cause})`, 'Upload it again.');
  }
}
