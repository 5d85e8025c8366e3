// Removes a request's subjects from one table: its rows, its quarantine and its side files.

import { PermanentError } from '../../../pipeline/errors.ts';
import { type EntityKey, tableName } from '../../../pipeline/names.ts';
import type { EntityPlan, Plan } from '../../../pipeline/plan.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import type { ErasureRequest } from '../../lake/erasure-requests.ts';
import { currentTables, openCurrent } from '../../lake/rename.ts';
import { Table } from '../../lake/table.ts';
import type { Content } from '../../lake/table-state.ts';
import { requireUnmaskedSubjects } from '../../lineage/masked-subjects.ts';
import type { DatabaseOptions } from '../../protocol/database-options.ts';
import { Inputs } from '../../sources/inputs.ts';
import { findColumn } from '../../sql/types.ts';
import { Workspace } from '../../sql/workspace.ts';
import type { ObjectStore } from '../../store/object-store.ts';
import { ErasedIds } from '../../write/erased-ids.ts';
import { separatorOf, subjectColumnsOf } from '../../write/erasures.ts';
import { requireSameMasks } from '../../write/masks.ts';
import { type BatchWriter, publishRows } from '../../write/publish-rows.ts';
import type { Stored } from '../../write/stored-files.ts';
import {
  type FoundInTable,
  findSubjects,
  holdsAny,
  removeFound,
} from '../../write/stored-subjects.ts';
import { targetOf, type WriteContext, writeContextOf } from '../../write/write-context.ts';

export interface RemovalRequest {
  readonly lake: ObjectStore;
  readonly database: DatabaseOptions;
  readonly plan: Plan;
  readonly entity: EntityPlan;
  readonly request: ErasureRequest;
  /** All of the request's ids, if they are at hand. They only spare it reading files. */
  readonly ids?: readonly string[];
  /** Counts, and changes nothing. The request need not have been recorded. */
  readonly dryRun?: boolean;
  /** Can read more of the rows that were found, before they go. */
  readonly onFound?: (stored: Stored, found: FoundInTable) => Promise<void>;
}

export interface RemovedRows {
  readonly entity: EntityKey;
  readonly rows: number;
  readonly quarantined: number;
  /** A merge's tombstones, or the observations behind an scd2 table. */
  readonly sideRows: number;
  /** How many files held any of these. Only those are rewritten. */
  readonly files: number;
}

/**
 * It commits even if it finds nothing. That makes a step which began before the request start
 * again, drops an unfinished draft, and has the table remember the subject's column.
 */
export async function removeSubjectRows(removal: RemovalRequest): Promise<RemovedRows> {
  const { lake, database, entity, dryRun } = removal;
  const removeFrom = (table: Table): Promise<RemovedRows> =>
    table.untilCommitted((latest) =>
      Workspace.use(database, (workspace) => tryRemoval(removal, latest, workspace)),
    );
  const current = await openCurrent(lake, entity);
  const removed = await removeFrom(current);
  // A rename under way may have copied the former table as it was.
  if (current.key !== entity.key && !dryRun) await removeFrom(await Table.open(lake, entity.key));
  return removed;
}

async function tryRemoval(
  removal: RemovalRequest,
  table: Table,
  workspace: Workspace,
): Promise<RemovedRows | 'conflict'> {
  const { entity, request, dryRun } = removal;
  const { content } = table;
  const found = content && (await find(removal, table, content, workspace));
  if (found) await removal.onFound?.({ workspace, store: table.store, content }, found);
  const removed = {
    rows: found?.rows.rows ?? 0,
    quarantined: found?.held.rows ?? 0,
    sideRows: found?.side.rows ?? 0,
    files: Object.values(found ?? {}).reduce((sum, { files }) => sum + files.length, 0),
  };
  const result = { entity: entity.key, ...removed };
  if (dryRun) return result;

  const context = erasingContext(removal, table, workspace);
  const record = { operation: 'ERASE', details: { request: request.id, ...removed } };
  if (!found || !holdsAny(found)) {
    const state = { draft: undefined, erasedBy: await context.erasures.erasedBy() };
    return (await table.commit({ ...record, state })) === 'conflict' ? 'conflict' : result;
  }
  const write: BatchWriter = async () => ({
    content: await removeFound(targetOf(context, content), found),
    counts: { ...NO_ROWS, rowsDeleted: removed.rows },
    removedRows: removed.rows > 0,
    // No table rule may stand in the way of an erasure.
    findBreaches: async () => [],
  });
  const policy = { threshold: 'none', force: true, record: () => record } as const;
  return (await publishRows(context, write, policy)) === 'conflict' ? 'conflict' : result;
}

async function find(
  { lake, plan, entity, request, ids }: RemovalRequest,
  table: Table,
  content: Content,
  workspace: Workspace,
): Promise<FoundInTable | undefined> {
  const { subject } = request;
  const name = subjectColumnsOf(entity, table).find((one) => one.subject === subject)?.column;
  if (name === undefined) return undefined;
  const column = findColumn(content.columns, name);
  if (!column) {
    throw new PermanentError(
      `The stored ${tableName(table.key)} has no column ${name}, so the rows of a ${subject} cannot be told.`,
      {
        suggestion: `Fix subjects.${subject}, or rebuild it: steplake run --mode full-refresh --select ${entity.key}+`,
      },
    );
  }
  await requireUnmaskedSubjects({ workspace, plan, lake }, entity, [{ subject, column: name }]);
  // The definition may have dropped a mask that the stored rows still have.
  if (content.masks?.[name.toLowerCase()]) requireSameMasks(entity, content);
  const erased = new ErasedIds(workspace, entity.key, column, [request], separatorOf(entity));
  return findSubjects({ workspace, store: table.store, content }, entity, erased, ids);
}

function erasingContext(
  { lake, plan, entity, request }: RemovalRequest,
  table: Table,
  workspace: Workspace,
): WriteContext {
  // Nothing is loaded, and the next run repeats any warning about the definition.
  const warn = (): void => {};
  return writeContextOf({
    lake,
    entity,
    table,
    workspace,
    inputs: new Inputs(workspace, plan, entity, currentTables(lake, plan), warn),
    run: { runId: `erase-${request.id}` },
    // An erasure is no sign that the table is fresh.
    asOf: table.content?.changedAsOf ?? table.content?.asOf ?? request.requestedAt,
    warn,
  });
}
