import { PermanentError, UnsafeWriteError } from '../../pipeline/errors.ts';
import type { Log } from '../../pipeline/log.ts';
import { tableName } from '../../pipeline/names.ts';
import type { Bindings } from '../../pipeline/params.ts';
import { type EntityPlan, type Plan, sparkOf } from '../../pipeline/plan.ts';
import type { RowCounts } from '../../pipeline/summary.ts';
import { NO_ROWS } from '../../pipeline/summary.ts';
import { incrementalOf, ordersByArrival } from '../../pipeline/traits.ts';
import { currentTables, openCurrent } from '../lake/rename.ts';
import type { Table } from '../lake/table.ts';
import type { Content } from '../lake/table-state.ts';
import { withholdInWrite } from '../lineage/withhold.ts';
import { Inputs } from '../sources/inputs.ts';
import { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { retypeHeldRows } from '../write/held-rows.ts';
import { requireSameMasks } from '../write/masks.ts';
import { publishRows } from '../write/publish-rows.ts';
import { quarantineOf } from '../write/quarantine.ts';
import { inDuckDb } from '../write/write-batch.ts';
import { writeContextOf } from '../write/write-context.ts';
import { layoutError, refreshCommand } from './decide-load.ts';

export interface ReplayRequest {
  readonly lake: ObjectStore;
  readonly temporaryFolder: string;
  readonly plan: Plan;
  readonly entity: EntityPlan;
  readonly bindings: Bindings;
  /** Stamped on the released rows as their run. */
  readonly replayId: string;
  /** Releases the rows even if a guard would refuse them. */
  readonly force?: boolean;
  readonly log: Log;
}

export interface Replayed extends RowCounts {
  readonly released: number;
  readonly stillHeld: number;
}

/** Checks held rows against today's rules. One commit moves those that pass, so each moves once. */
export async function replayQuarantine(request: ReplayRequest): Promise<Replayed> {
  const asOf = new Date().toISOString();
  const table = await openCurrent(request.lake, request.entity);
  return table.untilCommitted((latest) =>
    Workspace.use(
      { folder: request.temporaryFolder, asOf, bindings: request.bindings },
      (workspace) => replay(request, latest, workspace, asOf),
    ),
  );
}

async function replay(
  { lake, plan, entity, replayId: runId, force, log }: ReplayRequest,
  stored: Table,
  workspace: Workspace,
  asOf: string,
): Promise<Replayed | 'conflict'> {
  const published = replayable(entity, stored);
  const warn = (message: string): void => log({ level: 'warn', entity: entity.key, message });
  const inputs = new Inputs(workspace, plan, entity, currentTables(lake, plan), warn);
  const table = await withholdInWrite({ workspace, inputs }, entity, stored);
  const run = { runId };
  const context = writeContextOf({ lake, entity, table, workspace, inputs, run, asOf, warn });

  const quarantine = quarantineOf(workspace, table.store, published);
  const rowsHeld = await quarantine.count();
  const readable = await workspace.table(
    'held',
    `from ${await quarantine.scan()} where not __unread`,
  );
  const rowsReadable = await workspace.db.count(readable);
  const batch = retypeHeldRows(workspace, entity, readable, published.columns);
  const facts = { origin: 'replay', ties: 'later', whole: false, snapshotDates: [] } as const;
  const write = inDuckDb(
    context,
    { content: published },
    { batch, ...facts },
    {
      // The rows that fail again are held again.
      clear: async (content) => ({
        ...content,
        quarantine: (await quarantine.edit({ removeWhere: 'not __unread' })).files,
      }),
      select: async (checked) => (checked.rowsFailed < rowsReadable ? checked : undefined),
    },
  );

  const resultOf = (counts: RowCounts): Replayed => {
    const released = counts.rowsRead - counts.rowsQuarantined;
    const rowsRead = rowsHeld - (counts.rowsErased ?? 0);
    const stillHeld = rowsRead - released;
    return { ...counts, rowsRead, rowsQuarantined: stillHeld, released, stillHeld };
  };
  const outcome = await publishRows(context, write, {
    threshold: 'none',
    force,
    record: ({ counts }) => ({
      operation: 'REPLAY',
      details: { runId, ...resultOf(counts) },
      // A resume that found its own receipt here could redo its load from an earlier version, and undo this.
      state: { receipt: undefined },
    }),
  });
  if (outcome === 'conflict') return outcome;
  return resultOf(outcome === 'nothing to write' ? NO_ROWS : outcome.counts);
}

function replayable(entity: EntityPlan, { content }: Table): Content {
  const { key, write } = entity;
  if (!content)
    throw new PermanentError(`${tableName(key)} has not been built yet, so it holds no rows back.`);
  const error = layoutError(entity, content);
  if (error) throw error;
  requireSameMasks(entity, content);
  if (sparkOf(entity) && ordersByArrival(write) && incrementalOf(entity)) {
    throw new UnsafeWriteError(
      `${tableName(key)} has no orderBy, and Spark does not record which held rows a later one has replaced.`,
      { suggestion: `Rebuild it instead: ${refreshCommand(entity)}` },
    );
  }
  return content;
}
