// An attempt names its staged file in the ledger before it publishes it, and the next attempt discards
// that file before it reads the table. So an attempt that timed out cannot replace its successor's file.
import { PipelineConfigurationError } from '../../../pipeline/errors.ts';
import { type ExportPlan, entityOf, type FileTarget } from '../../../pipeline/plan.ts';
import { columnList } from '../../../pipeline/sql.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import { openCurrent } from '../../lake/rename.ts';
import type { Table } from '../../lake/table.ts';
import type { StepResult } from '../../protocol/step.ts';
import { encodeToFile } from '../../sql/encode-rows.ts';
import { asGiven } from '../../sql/types.ts';
import type { TaskContext } from '../../step/task-kind.ts';
import type { ExportFiles } from '../../store/export-files.ts';
import {
  awaitsRefresh,
  Claim,
  type ExportRecord,
  readExportRecord,
  workOf,
} from './export-record.ts';
import { exportedOf, isSameRows, sourceOf } from './export-source.ts';

type FileExportPlan = ExportPlan & { readonly target: FileTarget };

export async function fileExportStep(
  context: TaskContext,
  task: FileExportPlan,
  table: Table,
): Promise<StepResult> {
  const { ledger, request, workspace } = context;
  const { runId, mode } = request.run;
  const files = requireExportFiles(context, task);
  if (mode === 'validate') {
    sourceOf(workspace, task, table);
    return { outcome: 'listed', report: { counts: NO_ROWS, warnings: [] } };
  }

  let record = await readExportRecord(ledger, task.key);
  if (awaitsRefresh(record, request.run) || !(await isFileCurrent(files, task, table, record))) {
    const claim = await Claim.take(ledger, request);
    if (!claim) return { outcome: 'abandoned' };
    await replaceFile(context, task, files, claim);
    record = claim.record;
  }
  return {
    outcome: 'done',
    report: { counts: NO_ROWS, warnings: [], export: workOf(record, runId) },
  };
}

/** A file that someone has removed or changed is not current either. */
async function isFileCurrent(
  files: ExportFiles,
  task: FileExportPlan,
  table: Table,
  record: ExportRecord | undefined,
): Promise<boolean> {
  const { written, staged } = record ?? {};
  if (staged || !isSameRows(written?.of, exportedOf(task, table, undefined))) return false;
  return written?.tag === (await files.tagOf(task.target.file));
}

async function replaceFile(
  { lake, plan, workspace, request, code }: TaskContext,
  task: FileExportPlan,
  files: ExportFiles,
  claim: Claim,
): Promise<void> {
  const { staged: earlier } = claim.record;
  if (earlier && earlier.location === files.locate(earlier.key))
    await files.discard(earlier.key, earlier.id);

  // Only a table that is read after the claim is sure to be as new as any earlier attempt's.
  const table = await openCurrent(lake, entityOf(plan, task.table));
  const { rows, columns, key } = sourceOf(workspace, task, table);
  const scanned = await rows.scan({
    columns: [...new Set([...columns, ...key].map(({ name }) => name))],
  });
  const order = key.length > 0 ? `order by ${columnList(key, 'stored')}` : '';
  const query = `select ${columns.map(asGiven)} from ${scanned} as stored ${order}`;
  const encoded = await encodeToFile(workspace, query, task.target);

  const { file } = task.target;
  const location = files.locate(file);
  const staged = await files.stage(file, encoded.path);
  let tag: string;
  try {
    await claim.save({ staged: { key: file, location, id: staged.id } });
    code.signal.throwIfAborted();
    tag = await staged.publish();
  } catch (error) {
    await files.discard(file, staged.id).catch(() => {});
    // Being overtaken is the better reason to give than a staged file that is gone.
    await claim.save({});
    throw error;
  }

  const { runId, mode } = request.run;
  const of = exportedOf(task, table, undefined);
  await claim.save({
    staged: undefined,
    written: { of, tag },
    work: { runId, report: { version: of.version, file: location, rows: encoded.rows } },
    ...(mode === 'full-refresh' && { refreshedBy: runId }),
  });
}

function requireExportFiles(
  { exportFiles, landing }: TaskContext,
  { target }: FileExportPlan,
): ExportFiles {
  if (!exportFiles) {
    throw new PipelineConfigurationError('This deployment has no bucket for exports.', {
      suggestion: 'Deploy the pipeline again.',
    });
  }
  const location = exportFiles.locate(target.file);
  if (!location.startsWith(landing.locate('_').slice(0, -1))) return exportFiles;
  throw new PipelineConfigurationError(
    `${location} is in the landing area, where a run could read it as input.`,
    { suggestion: 'Give the landing files a folder of their own.' },
  );
}
