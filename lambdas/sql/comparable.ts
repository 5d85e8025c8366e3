import { identifier } from '../../pipeline/sql.ts';
import type { Column, DeltaType } from '../lake/delta-actions.ts';

/** A column's value in a form that is equal whatever the order of a JSON object's or a map's keys. */
export function comparable({ name, type, sqlType }: Column, alias?: string): string {
  const value = `${alias ? `${alias}.` : ''}${identifier(name)}`;
  if (sqlType !== 'json') return withSortedMaps(value, type);
  // Normalizing rounds a fraction to a double, so the digits of long numbers are compared as well.
  const longNumbers = `list_sort(regexp_extract_all(${value}, '[0-9.]{16,}'))`;
  return `(coalesce(try(json_normalize(${value})::varchar), ${value}) || ${longNumbers}::varchar)`;
}

/** A join condition under which null equals null. */
export function equalRows(columns: readonly Column[], left: string, right: string): string {
  return columns
    .map(
      (column) => `${comparable(column, left)} is not distinct from ${comparable(column, right)}`,
    )
    .join(' and ');
}

/** True of a row of `alias` that has an equal one in a table. */
export function hasEqualIn(table: string, columns: readonly Column[], alias: string): string {
  return `exists (from ${table} as other where ${equalRows(columns, alias, 'other')})`;
}

function withSortedMaps(value: string, type: DeltaType, depth: number = 0): string {
  if (typeof type === 'string' || !JSON.stringify(type).includes('"type":"map"')) return value;
  const item = `__item_${depth}`;
  const inner = (part: string, partType: DeltaType): string =>
    withSortedMaps(part, partType, depth + 1);
  if (type.type === 'array')
    return `list_transform(${value}, lambda ${item}: ${inner(item, type.elementType)})`;
  if (type.type === 'map') {
    const entry = `struct_pack(k := ${item}.key, v := ${inner(`${item}.value`, type.valueType)})`;
    return `list_sort(list_transform(map_entries(${value}), lambda ${item}: ${entry}))`;
  }
  const fields = type.fields.map(
    (field, index) =>
      `f${index} := ${inner(`struct_extract_at(${value}, ${index + 1})`, field.type)}`,
  );
  return `if(${value} is null, null, struct_pack(${fields}))`;
}
