// Says what each name in an expression stands for, as DuckDB would. A name that is in any doubt is
// left as it was, and nothing can then be proved about its expression.

import type { SqlNode } from '../sql-parser.ts';
import { AGGREGATES, UNNESTING } from './function-kinds.ts';
import type { Field } from './relation.ts';
import {
  column,
  columnsIn,
  isQuery,
  ownNodesOf,
  rewrite,
  sameName,
  structField,
} from './syntax.ts';

const ROW_WISE = [
  'BETWEEN',
  'CASE',
  'CAST',
  'COLUMN_REF',
  'COMPARISON',
  'CONJUNCTION',
  'CONSTANT',
  'FUNCTION',
  'OPERATOR',
  'TYPE',
];

/** Writes each column as `source.name`, and each alias as its expression. A column wins over an alias. */
export function resolve(
  expression: SqlNode,
  fields: readonly Field[],
  aliases: ReadonlyMap<string, SqlNode> = new Map(),
): SqlNode {
  return rewrite(expression, (node) => {
    if (isQuery(node) || node.class === 'LAMBDA') return node;
    if (node.class !== 'COLUMN_REF') return undefined;

    const [first = '', ...rest] = node.column_names ?? [];
    const ofSource = fields.filter(({ source }) => sameName(source, first));
    const qualified = ofSource.filter(({ name }) => sameName(name, rest[0]));
    const bare = fields.filter(({ name, isMerged }) => !isMerged && sameName(name, first));
    const [[field, another], path] =
      qualified.length > 0 ? [qualified, rest.slice(1)] : [bare, rest];
    if (field) return another ? node : path.reduce(structField, columnOf(field));
    const mayBeAlias = rest.length === 0 && ofSource.length === 0;
    return (mayBeAlias && aliases.get(first.toLowerCase())) || node;
  });
}

export function columnOf({ source, name }: Field): SqlNode {
  return column(source, name);
}

/** The index of the field that a resolved column names, or -1. */
export function indexOfField(fields: readonly Field[], { column_names = [] }: SqlNode): number {
  const [source, name, more] = column_names;
  return more ? -1 : fields.findIndex((field) => field.source === source && field.name === name);
}

export function fieldsIn(expression: SqlNode, fields: readonly Field[]): (Field | undefined)[] {
  return columnsIn(expression).map((node) => fields[indexOfField(fields, node)]);
}

/** Whether these fields are all that a resolved expression reads. */
export function isOver(expression: SqlNode, fields: readonly Field[]): boolean {
  return !fieldsIn(expression, fields).includes(undefined);
}

/** Whether a resolved expression gives one value for each row, from that row alone. */
export function isRowWise(expression: SqlNode, fields: readonly Field[]): boolean {
  const isPlain = ({ class: kind, function_name: name = '' }: SqlNode): boolean =>
    (kind === undefined || ROW_WISE.includes(kind)) &&
    !AGGREGATES.has(name) &&
    !UNNESTING.has(name);
  return ownNodesOf(expression).every(isPlain) && isOver(expression, fields);
}

export function isAggregate(node: SqlNode): boolean {
  return node.class === 'FUNCTION' && AGGREGATES.has(node.function_name ?? '');
}

/** Puts each field's own expression in the place of its name. */
export function substitute(
  expression: SqlNode,
  fields: readonly Field[],
  items: readonly (SqlNode | undefined)[],
): SqlNode {
  return rewrite(expression, (node) =>
    node.class === 'COLUMN_REF' ? items[indexOfField(fields, node)] : undefined,
  );
}
