import { isDeepStrictEqual } from 'node:util';
import { groupBy } from '../../pipeline/group-by.ts';

/** The value of `v` that deletes its key. */
export const DELETED = 'gone';

/** What a merge of rows `{ id, t, v, … }` on the key `id` must do, in any engine. */
export class MergeModel {
  /** By key. A deleted key keeps its last row, so that an older one cannot bring it back. */
  private latest = new Map();

  /** Without `orderBy`, a later batch replaces what an earlier one stored. */
  constructor(private readonly orderBy?: 't') {}

  get liveRows() {
    return [...this.latest.values()].filter(({ v }) => v !== DELETED).sort((a, b) => a.id - b.id);
  }

  get tombstones() {
    return [...this.latest.values()].filter(({ v }) => v === DELETED);
  }

  /** Gives the batch's counts. If different rows tie, it changes nothing and gives the least such key. */
  merge(batch) {
    const counts = { rowsWritten: 0, rowsUnchanged: 0, rowsSuperseded: 0, rowsDeleted: 0 };
    const next = new Map(this.latest);
    for (const [id, arriving] of [...groupBy(batch, ({ id }) => id)].sort(([a], [b]) => a - b)) {
      const stored = this.latest.get(id);
      const rivals = stored && this.orderBy ? [...arriving, stored] : arriving;
      const highest = Math.max(...rivals.map((row) => this.rank(row)));
      const [winner, ...level] = rivals.filter((row) => this.rank(row) === highest);
      if (level.some((row) => !isDeepStrictEqual(row, winner))) return { ambiguousKey: id };

      const arrivingWon = arriving.includes(winner);
      counts.rowsSuperseded += arriving.length - (arrivingWon ? 1 : 0);
      if (!arrivingWon) continue;
      counts[isDeepStrictEqual(winner, stored) ? 'rowsUnchanged' : 'rowsWritten']++;
      if (winner.v === DELETED && stored && stored.v !== DELETED) counts.rowsDeleted++;
      next.set(id, winner);
    }
    this.latest = next;
    return counts;
  }

  /** Null is earlier than any value. */
  private rank(row) {
    return this.orderBy ? (row[this.orderBy] ?? -Infinity) : 0;
  }
}
