import { createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { DuckDBTypeId } from '@duckdb/node-api';
import { messageOf, truncate } from '../../../pipeline/error-record.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { looseName } from '../../../pipeline/schema/columns.ts';
import { identifier, literal } from '../../../pipeline/sql.ts';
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
    const text = textSql(found.field, found.below, column);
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

function textSql(field: ResultColumn, below: readonly string[], column: DeclaredColumn): string {
  const value = identifier(field.name);
  const nested = typeof toDeltaType(field.type) !== 'string';
  const isText = field.type.typeId === DuckDBTypeId.VARCHAR;
  if (below.length === 0)
    return nested || (column.type === 'json' && !isText)
      ? `to_json(${value})::varchar`
      : `${value}::varchar`;
  const pointer = literal(
    below.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''),
  );
  const extract = column.type === 'json' ? 'json_extract' : 'json_extract_string';
  return `${extract}(${isText ? value : `to_json(${value})`}, ${pointer})::varchar`;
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
