import type { EntityKey } from '../../../pipeline/names.ts';
import type { ChangedFiles } from '../../lake/changed-files.ts';
import type { DataFile } from '../../lake/delta-actions.ts';
import type { RefreshState } from '../../lake/table-state.ts';
import type { Values } from './values.ts';

/** Some rows of a query's result, ready to be read. */
export interface Recomputed {
  /** A query for them. Undefined when there are none yet. */
  readonly sql?: string;
  /** Set when they are the rows of these values of the slice column, and not the whole result. */
  readonly slices?: Values | 'none';
  readonly totals: RefreshState['totals'];
  /** Set when a build has more steps to go. */
  readonly filesDone?: number;
}

/** A way of computing a query's result, from nothing or from its inputs' changes. */
export interface Way {
  /** Whatever must be the same for a later refresh to build on this one. */
  readonly identity: unknown;
  /** One step of a build from nothing. `earlier` is what the step before it gave. */
  build(earlier: RefreshState | undefined): Promise<Recomputed>;
  /** Undefined when the change proves too large to be worth following. */
  follow(
    earlier: RefreshState,
    changes: ReadonlyMap<EntityKey, ChangedFiles>,
  ): Promise<Recomputed | undefined>;
}

/** A refresh is one step. If it needs more than this many steps' worth of files, a build in steps is safer. */
export const MAX_STEPS_IN_ONE = 8;

/** The first items whose files fit a step together. There is always one. */
export function firstStepOf<Item extends { readonly file?: DataFile }>(
  items: readonly Item[],
  maxBytes: number,
): Item[] {
  let bytes = 0;
  return items.filter(({ file }, index) => {
    bytes += file?.size ?? 0;
    return index === 0 || bytes <= maxBytes;
  });
}
