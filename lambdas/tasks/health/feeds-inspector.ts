import type { TaskInspector } from '../../protocol/task-inspector.ts';
import { latestEntry } from './journal.ts';

export const feedsInspector: TaskInspector = {
  // Set while connectivity is lost. It is in the ledger, so that a handler needs no access to the lake.
  nextPollAt: async (ledger) => (await latestEntry(ledger))?.nextPollAt,
};
