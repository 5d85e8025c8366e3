import type { TaskReport } from '../../../pipeline/summary.ts';
import type { TaskInspector } from '../../protocol/task-inspector.ts';
import { EffectRecords } from './effect-records.ts';

export const effectInspector: TaskInspector = {
  async inspect(ledger, effect, runId): Promise<TaskReport> {
    const records = await EffectRecords.find(ledger, effect);
    return { effects: await records?.tally(runId) };
  },
};
