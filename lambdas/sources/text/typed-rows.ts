import { type DuckDBType, DuckDBTypeId } from '@duckdb/node-api';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { looseName } from '../../../pipeline/schema/columns.ts';
import { identifier, jsonPointer, literal } from '../../../pipeline/sql.ts';
import type { ResultColumn } from '../../sql/database.ts';
import { toDeltaType } from '../../sql/types.ts';
import { pathSegments } from './field-text.ts';
import { isNumeric } from './respell.ts';
import type { TextRows } from './text-rows.ts';

export interface TypedRows {
  readonly scan: string;
  readonly fields: readonly ResultColumn[];
  readonly origin: string;
}

/** Typed values go through text too, so that `1.5` is refused as an integer, as it is in a CSV file. */
export async function insertTypedRows(
  rows: TextRows,
  { scan, fields, origin }: TypedRows,
  explainFailure: (inserting: Promise<void>) => Promise<void> = (inserting) => inserting,
): Promise<void> {
  const used = new Set(rows.columns.map((column) => fieldOf(column, fields)?.field));
  await rows.settle(origin, {
    extra: fields.filter((field) => !used.has(field)).map(({ name }) => name),
    missing: rows.reading.columns
      .filter((column) => !fieldOf(column, fields))
      .map(({ name }) => name),
  });

  const values = rows.columns.flatMap((column) => {
    const found = fieldOf(column, fields);
    if (!found) return [];
    const text = textSql(identifier(found.field.name), found.field.type, found.below, column);
    const native = isNumeric(column.type) && found.field.type.typeId !== DuckDBTypeId.VARCHAR;
    const spelled =
      native && rows.reading.decimalSeparator === ',' ? `replace(${text}, '.', ',')` : text;
    return `${spelled} as ${identifier(column.name)}`;
  });
  await explainFailure(
    rows.insert(`select ${literal(origin)} as ${SOURCE_FILE}, ${values} from ${scan}`),
  );
}

export function fieldOf(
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
