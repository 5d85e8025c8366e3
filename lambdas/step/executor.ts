import type { RefreshReport } from '../../pipeline/summary.ts';
import type { Draft, Progress, Receipt } from '../lake/table-state.ts';
import type { ReadFacts } from '../sources/source.ts';
import type { BatchWriter } from '../write/publish-rows.ts';
import type { Load, StepContext } from './load.ts';

/** Where a load stands once a step is committed. */
export interface NextStep extends Pick<Draft, 'rereading' | 'confirming' | 'rangeReads'> {
  readonly progress: Progress;
  readonly done: boolean;
}

/** A step's input, and the way to check and write it. */
export interface StepWork {
  readonly read: ReadFacts;
  readonly write: BatchWriter;
  readonly next: NextStep;
  /** What the receipt says of the job, once it has written. */
  job?(): Receipt['spark'];
  /** Which way a query was refreshed. Without a count, all its rows were recomputed. */
  readonly refresh?: Omit<RefreshReport, 'rowsRecomputed'> & Partial<RefreshReport>;
}

/** What computes an entity's rows. Whichever it is, `publishRows` guards and commits them. */
export interface StepExecutor {
  execute(context: StepContext, load: Load, options: { mayStream: boolean }): Promise<StepWork>;
}
