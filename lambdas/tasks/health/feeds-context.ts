import type { FeedsPlan } from '../../../pipeline/plan.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import type { Author, Journal } from './journal.ts';

export interface FeedsContext extends TaskContext {
  readonly feeds: FeedsPlan;
  readonly journal: Journal;
  readonly author: Author;
  /** Also reaches the run's summary. */
  readonly warn: (message: string) => void;
}
