import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import { standingOf } from '../../lambdas/lake/changed-entities.ts';
import { type DataFile, rowCountOf } from '../../lambdas/lake/delta-actions.ts';
import { openCurrent } from '../../lambdas/lake/rename.ts';
import type { Table } from '../../lambdas/lake/table.ts';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../../lambdas/store/object-store.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { isPermanent } from '../../pipeline/errors.ts';
import type { EntityKey, NodeKey } from '../../pipeline/names.ts';
import type { EntityPlan, Plan } from '../../pipeline/plan.ts';
import { sourceTraits, writeTraits } from '../../pipeline/traits.ts';

/** What the tables' logs say. No data file is read for it. */
export interface StoredTable {
  readonly isBuilt: boolean;
  /** Absent when another tool wrote files without statistics. */
  readonly rows?: number;
  readonly quarantined?: number;
  /** Whether the next run will rebuild it, because its definition has changed. */
  readonly isEdited?: boolean;
  /** The inputs that have moved since it last stored how far it had read, with their latest commits. */
  readonly movedInputs: readonly { readonly key: EntityKey; readonly at: string }[];
  /** Why it cannot be opened. */
  readonly problem?: string;
}

export type StoredTables = ReadonlyMap<NodeKey, StoredTable>;

export async function readStoredTables(lake: ObjectStore, plan: Plan): Promise<StoredTables> {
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
  return new Map(
    plan.entities.map((entity) => [
      entity.key,
      { ...describe(entity, tables), problem: problems.get(entity.key) },
    ]),
  );
}

function describe(entity: EntityPlan, tables: ReadonlyMap<EntityKey, Table>): StoredTable {
  const { key, source, write, upstream } = entity;
  const content = tables.get(key)?.content;
  if (!content) return { isBuilt: false, movedInputs: [] };
  const { positions = {}, borrowed } = content.progress;
  const { derived } = sourceTraits(source);
  const followed = 'incremental' in source && source.incremental ? [source.incremental] : upstream;
  return {
    isBuilt: true,
    rows: rowsIn(content.files),
    quarantined: rowsIn(content.quarantine),
    // A parameter's value is part of the definition, and only a run knows the value.
    isEdited:
      derived &&
      writeTraits(write).replacesTable &&
      !entity.params &&
      standingOf(entity, {}, content) === 'changed',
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
