// Every name and value that reaches SQL goes through one of these.
import { type EntityKey, splitKey } from './names.ts';

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

export function literal(value: string | null | undefined): string {
  if (value === null || value === undefined) return 'null';
  // A NUL would end the statement early.
  return `'${value.replaceAll("'", "''").replaceAll('\0', "' || chr(0) || '")}'`;
}

export function literalList(values: readonly string[]): string {
  return `[${values.map(literal).join(', ')}]`;
}

type Named = string | { readonly name: string };

const nameOf = (column: Named): string => (typeof column === 'string' ? column : column.name);

export function columnList(columns: readonly Named[], alias?: string): string {
  const prefix = alias ? `${alias}.` : '';
  return columns.map((column) => prefix + identifier(nameOf(column))).join(', ');
}

/** A join condition under which null equals null. */
export function sameValues(columns: readonly Named[], left: string, right: string): string {
  return columns
    .map((column) => identifier(nameOf(column)))
    .map((name) => `${left}.${name} is not distinct from ${right}.${name}`)
    .join(' and ');
}

/** True of a row of `alias` that has a counterpart in a table. */
export function matchedIn(table: string, columns: readonly Named[], alias: string): string {
  return `exists (from ${table} as other where ${sameValues(columns, alias, 'other')})`;
}

/** Encloses a user's expression, which may end in a line comment. */
export function enclosed(expression: string): string {
  return `(${expression}\n)`;
}

export function timestamp(iso: string): string {
  return `timestamptz ${literal(iso)}`;
}

export function viewName(key: EntityKey): string {
  const { layer, name } = splitKey(key);
  return `${layer}.${identifier(name)}`;
}

export function jsonPointer(keys: readonly string[]): string {
  return literal(keys.map((key) => `/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`).join(''));
}

/** Writes each `$name` as the variable that holds its value, for SQL that is bound without parameters. */
export function withVariables(sql: string): string {
  return sql.replace(SQL_TOKEN, (token) =>
    /^\$\w+$/.test(token) ? `getvariable(${literal(token.slice(1))})` : token,
  );
}

/** A string, a quoted name, a comment, a parameter, a word, or any other character. */
export const SQL_TOKEN =
  /'(?:[^']|'')*'|"(?:[^"]|"")*"|\$(\w*)\$.*?\$\1\$|--[^\n]*|\/\*.*?\*\/|\$?\w+|\S/gs;

/** DuckDB's trees and plans have the doubles that JSON lacks as bare words. This makes them null. */
export function asStrictJson(serialized: string): string {
  return serialized.replace(/"(?:[^"\\]|\\.)*"|-?(?:Infinity|NaN)/gi, (token) =>
    token.startsWith('"') ? token : 'null',
  );
}
