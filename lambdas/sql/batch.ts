import { SOURCE_FILE } from '../../pipeline/names.ts';
import { columnList, identifier } from '../../pipeline/sql.ts';
import type { Column } from '../lake/delta-actions.ts';

/**
 * Typed rows on their way to the rules. Beside the columns, the relation has:
 * - `__problems`: why the row could not be typed, as a list, or null;
 * - `__unread`: whether it could not even be split into values;
 * - `__raw`: a struct of all that the quarantine keeps about it.
 */
export interface Batch {
  readonly relation: string;
  readonly columns: readonly Column[];
}

/** Wraps a relation whose values have their types already. */
export function alreadyTyped(relation: string, columns: readonly Column[]): Batch {
  const asText = columns.map(({ name }) => `${identifier(name)} := ${identifier(name)}::varchar`);
  return {
    columns,
    relation: `(select ${columnList(columns)}, null::varchar[] as __problems, false as __unread,
      struct_pack(${asText}) as __raw from ${relation})`,
  };
}

export const SOURCE_FILE_COLUMN: Column = { name: SOURCE_FILE, type: 'string' };
