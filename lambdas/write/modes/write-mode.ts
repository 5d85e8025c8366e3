import type { WritePlan } from '../../../pipeline/plan.ts';
import type { RowCounts } from '../../../pipeline/summary.ts';
import type { Content } from '../../lake/table-state.ts';
import type { Workspace } from '../../sql/workspace.ts';
import type { ObjectStore } from '../../store/object-store.ts';

/** A table's content, and what it takes to change it. */
export interface Target<Write extends WritePlan = WritePlan> {
  readonly workspace: Workspace;
  readonly store: ObjectStore;
  readonly content: Content;
  readonly write: Write;
  readonly runId: string;
  readonly seq: number;
  readonly asOf: string;
}

/**
 * Who wins when an arriving row and a stored one differ, and their order does not decide.
 * - `arriving`: the source restates its rows, so the newer statement is the true one.
 * - `neither`: both are facts, and picking one would make the table depend on arrival order.
 * - `same-file`: like `neither`, but a file that was replaced corrects its own rows.
 * - `stored`: the arriving row is an old one that is being read again.
 * - `later`: the arriving row was held in the quarantine, and the one that came later wins.
 */
export type TieWinner = 'arriving' | 'neither' | 'same-file' | 'stored' | 'later';

export interface Arrival {
  /** The passing rows, in the table's columns and stamped, with `__deleted` and `__came_at`. */
  readonly rows: string;
  readonly count: number;
  /** The rows that went to the quarantine. Their keys are not missing. */
  readonly heldBack: string;
  readonly ties: TieWinner;
  /** Whether this is all of the input, so that `whenMissing` can tell what vanished. */
  readonly whole: boolean;
  /** The snapshot dates that this completes. @default those of its rows */
  readonly snapshotDates?: readonly string[];
}

export interface Written {
  readonly content: Content;
  readonly counts: Partial<RowCounts>;
  /** Whether rows left the table, which `_seq` cannot tell an incremental dependant. */
  readonly removedRows: boolean;
}

export interface WriteMode<Write extends WritePlan> {
  write(target: Target<Write>, arrival: Arrival): Promise<Written>;
  /** Forgets the input rows of which a condition on `stored` is true. */
  retract(target: Target<Write>, where: string): Promise<Content>;
  /** The rows that `maxDeleteRatio` is a share of. */
  liveRows(target: Target<Write>): Promise<number>;
}
