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
  /**
   * Set when the rows did not all arrive together. The relation then has `__came_at`, a number that
   * orders each row among the others, and against the `_seq` of stored rows.
   */
  readonly hasArrivalOrder?: boolean;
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

/** The rows of which a condition is true. It knows them as `arriving`. */
export function filtered(batch: Batch, condition: string): Batch {
  return { ...batch, relation: `(from ${batch.relation} as arriving where ${condition})` };
}

/** A `__came_at` between one commit and the next, which keeps the order of the earlier arrivals. */
export function justAfter(seq: number, earlierArrival: string): string {
  return `${seq} + ${earlierArrival} / ${seq + 1}::double`;
}

export const SOURCE_FILE_COLUMN: Column = { name: SOURCE_FILE, type: 'string' };
