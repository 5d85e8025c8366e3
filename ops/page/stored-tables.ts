import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { standingOf } from '../../lambdas/lake/changed-entities.ts';
import { type DataFile, rowCountOf } from '../../lambdas/lake/delta-actions.ts';
import { DeltaLog } from '../../lambdas/lake/delta-log.ts';
import { openCurrent } from '../../lambdas/lake/rename.ts';
import type { Table } from '../../lambdas/lake/table.ts';
import { leaseOf } from '../../lambdas/run/pass.ts';
import { PARALLEL_TRANSFERS } from '../../lambdas/store/object-store.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { isPermanent } from '../../pipeline/errors.ts';
import type { EntityKey, NodeKey } from '../../pipeline/names.ts';
import { bindParams } from '../../pipeline/params.ts';
import { type EntityPlan, type Plan, planNodes } from '../../pipeline/plan.ts';
import { incrementalOf, sourceTraits, writeTraits } from '../../pipeline/traits.ts';
import type { Deployment } from '../deployment.ts';
import { finishOf, standingFrom, type Turn, type Turns } from './standing.ts';

/** What the tables' logs say. No data file is read for it. */
export interface StoredTable {
  readonly isBuilt: boolean;
  /** Absent when another tool wrote files without statistics. */
  readonly rows?: number;
  readonly quarantined?: number;
  /** Whether the next run will rebuild it, because its definition has changed. */
  readonly isEdited?: boolean;
  /** Whether `steplake restore` has put it back since its last run. */
  readonly isRestored?: boolean;
  /** Whether it has no table, and tables have been dropped or restored since its last run. */
  readonly isDropped?: boolean;
  /** Whether a deferred run built it from another stage's or stack's tables. */
  readonly isBorrowed?: boolean;
  /** The tasks that last read it before its rows changed, as a replay or a restore changes them. */
  readonly outdatedTasks: readonly NodeKey[];
  /** The inputs that have moved since it last stored how far it had read, with their latest commits. */
  readonly movedInputs: readonly { readonly key: EntityKey; readonly at: string }[];
  /** Why it cannot be opened. */
  readonly problem?: string;
}

export type StoredTables = ReadonlyMap<NodeKey, StoredTable>;

export async function readStoredTables(
  deployment: Deployment,
  plan: Plan,
  turns: Turns,
): Promise<StoredTables> {
  const { lake } = deployment;
  const tables = new Map<EntityKey, Table>();
  const problems = new Map<EntityKey, string>();
  const open = async (entity: EntityPlan): Promise<void> => {
    try {
      tables.set(entity.key, await openCurrent(lake, entity));
    } catch (error) {
      if (!isPermanent(error)) throw error;
      problems.set(entity.key, messageOf(error));
    }
  };
  await pMap(plan.entities, open, { concurrency: PARALLEL_TRANSFERS });

  const { restoredAt = '' } = await leaseOf(deployment).read();
  const tasks = planNodes(plan).filter(({ kind }) => kind !== 'entity');
  const read = async (entity: EntityPlan): Promise<[EntityKey, StoredTable]> => {
    const { key } = entity;
    const table = tables.get(key);
    const { outcome } = standingFrom(turns.of(entity));
    const mayBeRestored = outcome !== undefined && restoredAt > finishOf(outcome);
    const lastWritten = mayBeRestored ? await earlierTable(table, outcome) : undefined;
    const outdatedTasks: NodeKey[] = [];
    for (const task of tasks.filter(({ upstream }) => upstream.includes(key))) {
      const lastRead = await earlierTable(table, standingFrom(turns.of(task)).outcome);
      if (lastRead && !isDeepStrictEqual(lastRead.position, table?.position))
        outdatedTasks.push(task.key);
    }
    return [
      key,
      {
        ...describe(entity, tables),
        isEdited: isEdited(plan, entity, table, outcome),
        isRestored: lastWritten && lastWritten.content?.corrections !== table?.content?.corrections,
        isDropped: mayBeRestored && !table?.content,
        isBorrowed: table?.content?.progress.borrowed !== undefined,
        outdatedTasks,
        problem: problems.get(key),
      },
    ];
  };
  return new Map(await pMap(plan.entities, read, { concurrency: PARALLEL_TRANSFERS }));
}

/** The table as a turn left it, if it has had commits since and its log reaches that far back. */
async function earlierTable(
  table: Table | undefined,
  turn: Turn | undefined,
): Promise<Table | undefined> {
  if (!table?.content || !turn || table.state.committedAt <= finishOf(turn)) return undefined;
  const log = new DeltaLog(table.store);
  const version = await log.versionAt(new Date(finishOf(turn)), table.snapshot.version);
  return version >= 0 && table.retains(version) ? table.at(version) : undefined;
}

function isEdited(
  plan: Plan,
  entity: EntityPlan,
  table: Table | undefined,
  outcome: Turn | undefined,
): boolean {
  if (!sourceTraits(entity.source).derived || !writeTraits(entity.write).replacesTable)
    return false;
  // A parameter's value is part of the definition, and only a run knows the value.
  if (entity.params && !outcome) return false;
  try {
    const bindings = bindParams(plan, entity.params && outcome?.pass.run.params);
    return standingOf(entity, bindings, table?.content) === 'changed';
  } catch (error) {
    if (!isPermanent(error)) throw error;
    // The parameter has another type now.
    return true;
  }
}

function describe(
  entity: EntityPlan,
  tables: ReadonlyMap<EntityKey, Table>,
): Pick<StoredTable, 'isBuilt' | 'rows' | 'quarantined' | 'movedInputs'> {
  const { key, source, upstream } = entity;
  const content = tables.get(key)?.content;
  if (!content) return { isBuilt: false, movedInputs: [] };
  const { positions = {}, borrowed } = content.progress;
  const { derived } = sourceTraits(source);
  const incremental = incrementalOf(entity);
  const followed = incremental ? [incremental] : upstream;
  return {
    isBuilt: true,
    rows: rowsIn(content.files),
    quarantined: rowsIn(content.quarantine),
    movedInputs: (derived && !borrowed ? followed : []).flatMap((input) => {
      const table = tables.get(input);
      const hasMoved = table?.position && !isDeepStrictEqual(table.position, positions[input]);
      return hasMoved ? { key: input, at: table.state.committedAt } : [];
    }),
  };
}

function rowsIn(files: readonly DataFile[]): number | undefined {
  const rows = files.reduce((sum, file) => sum + (rowCountOf(file) ?? Number.NaN), 0);
  return Number.isNaN(rows) ? undefined : rows;
}
