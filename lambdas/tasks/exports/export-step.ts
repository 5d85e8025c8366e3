import type { ExportPlan } from '../../../pipeline/plan.ts';
import { Sensitivities } from '../../lineage/sensitivity.ts';
import type { StepResult } from '../../protocol/step.ts';
import type { CheckContext, TaskContext } from '../../step/task-kind.ts';
import { isMissingObject } from '../../store/object-store.ts';
import { readExportRecord } from './export-record.ts';
import { exportColumns } from './export-source.ts';
import { fileExportStep } from './file-export.ts';
import { functionExportStep } from './function-export.ts';
import { requireSameKey } from './key-log.ts';

export async function exportStep(context: TaskContext, task: ExportPlan): Promise<StepResult> {
  const { inputs, workspace } = context;
  // This refuses a table that has not been built.
  await inputs.columnsOf(task.table);
  const table = await inputs.table(task.table);
  const sensitive = await new Sensitivities(workspace, inputs).of(task.table);
  if (sensitive && workspace.withheld) workspace.withhold(sensitive);
  const { target } = task;
  try {
    return await (target.kind === 'file'
      ? fileExportStep(context, { ...task, target }, table)
      : functionExportStep(context, { ...task, target }, table));
  } catch (error) {
    // Maintenance with a short retention can remove files from under a step, which then starts again.
    if (isMissingObject(error) && (await table.hasMoved())) return { outcome: 'more' };
    throw error;
  }
}

/** Refuses a column or a change of key that a run would refuse. */
export async function checkExport(
  { shapes, note, ledger }: CheckContext,
  task: ExportPlan,
): Promise<void> {
  const stored = shapes.get(task.table);
  if (!stored) return;
  await note(async () => {
    const { key } = exportColumns(task, stored);
    const { target } = task;
    if (target.kind === 'function')
      requireSameKey(await readExportRecord(await ledger(), task.key), key, target);
  });
}
