import type { EntityPlan } from '../../../pipeline/plan.ts';
import type { Content } from '../../lake/table-state.ts';
import { rangeOf } from '../../sql/bounds.ts';

/**
 * A time that a table's data has surely reached, by its state alone. It is exact for a table with no
 * freshness column. Rows later than `asOf` do not count.
 */
export function surelyReached({ freshness }: EntityPlan, content: Content, asOf: number): number {
  const column = freshness?.column;
  if (!column) return Date.parse(content.changedAsOf ?? content.asOf);
  return content.files.reduce((latest, file) => {
    const { min, max } = rangeOf(file, content.columns, column);
    // A bound is rounded, by a millisecond at most.
    return Math.max(latest, max <= asOf ? max - 2 : min <= asOf ? min : -Infinity);
  }, -Infinity);
}
