import type { WritePlan } from '../../../pipeline/plan.ts';
import { rowFiles } from '../stored-files.ts';
import type { WriteMode } from './write-mode.ts';

/** An overwrite is this too: it appends to an empty draft, which then replaces the table. */
export const append: WriteMode<WritePlan> = {
  async write(target, arrival) {
    const { files } = await rowFiles(target).append(`from ${arrival.rows}`);
    const content = { ...target.content, files };
    return { content, counts: { rowsWritten: arrival.count }, removedRows: false };
  },

  async retract(target, where) {
    const { files } = await rowFiles(target).edit({ removeWhere: where });
    return { ...target.content, files };
  },

  liveRows: (target) => rowFiles(target).count(),
};
