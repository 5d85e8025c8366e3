// From the source's columns to the entity's.

import { parse } from 'lossless-json';
import type { ExtractContext, ExtractingEntity, Row } from '../../pipeline/definition.ts';
import { SchemaMismatchError } from '../../pipeline/errors.ts';
import { looseName } from '../../pipeline/schema/columns.ts';
import { listSome } from '../../pipeline/text.ts';
import type { Cell, SourceColumn } from './session.ts';

type Declared = ExtractingEntity['columns'][number];

const readsWhole = ({ name, path = name }: Declared, source: SourceColumn): boolean =>
  looseName(path) === looseName(source.name);

const readsInside = ({ path }: Declared, source: SourceColumn): boolean =>
  path !== undefined &&
  looseName(path.replace(/^\$\./, '').split(/[.[]/)[0] ?? '') === looseName(source.name);

/** The source's column that an entity's column takes as it is. */
export function sourceOf(
  name: string,
  entity: ExtractingEntity,
  columns: readonly SourceColumn[],
): SourceColumn | undefined {
  const declared = entity.columns.find((column) => column.name === name);
  return declared && columns.find((column) => readsWhole(declared, column));
}

/** A record may leave out a field, so a column that was dropped at the source would become null unnoticed. */
export function checkDeclaredColumns(
  { entity, log }: ExtractContext,
  columns: readonly SourceColumn[],
  title: string,
): void {
  const missing = (entity?.columns ?? [])
    .filter((one) => !columns.some((column) => readsWhole(one, column) || readsInside(one, column)))
    .map(({ name, path = name }) => path);
  if (missing.length === 0) return;
  const problem = `The rows of ${title} lack ${listSome(missing, 100)}`;
  if (entity?.schemaDrift !== 'fail') log.warn(`${problem}, so new rows hold null there.`);
  else
    throw new SchemaMismatchError(`${problem}.`, {
      suggestion: "Fix the entity's columns, or set schemaDrift to 'evolve' or 'ignore'.",
    });
}

/** Cells beyond these columns are left out. */
export function recordMaker(
  columns: readonly SourceColumn[],
  declared: readonly Declared[] = [],
): (row: readonly Cell[]) => Row {
  const names = columns.map(({ name }) => name);
  const decoders = columns.map((column) => {
    const whole = declared.find((one) => readsWhole(one, column));
    const isOpened = declared.some((one) => !readsWhole(one, column) && readsInside(one, column));
    if (isOpened && column.type === 'json') return (cell: Cell) => parse(String(cell));
    return column.decoder(whole?.type ?? column.type);
  });
  // Copies of one object share its shape, which is quicker than growing each.
  const blank: Row = Object.fromEntries(names.map((name) => [name, null]));
  return (row) => {
    const record = { ...blank };
    for (let index = 0; index < names.length; index++) {
      const cell = row[index] as Cell;
      const decode = decoders[index];
      if (cell !== null) record[names[index] as string] = decode ? decode(cell) : cell;
    }
    return record;
  };
}
