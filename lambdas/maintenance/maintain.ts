import type { EntityKey } from '../../pipeline/names.ts';
import { type Plan, tasksOf } from '../../pipeline/plan.ts';
import { Table } from '../lake/table.ts';
import type { DatabaseOptions } from '../protocol/database-options.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { compact } from './compact.ts';
import { type Removed, vacuum } from './vacuum.ts';

export interface Maintained extends Removed {
  readonly entity: EntityKey;
  /** How many fewer files the table is made of. */
  readonly filesCompacted: number;
}

/** Compacts a table and removes what it no longer needs. It is safe beside a running pipeline. */
export async function maintainTable(
  { lake, plan }: { lake: ObjectStore; plan: Plan },
  entity: EntityKey,
  retentionHours: number,
  database: DatabaseOptions,
): Promise<Maintained> {
  const handoffs = tasksOf(plan, 'handoff').map(({ key }) => key);
  const table = await Table.open(lake, entity);
  const filesCompacted = await compact(table, database);
  // A table's commit times rise by at least a millisecond each, so its latest can be just ahead.
  const now = Math.max(Date.now(), Date.parse((await table.latest()).state.committedAt));
  return {
    entity,
    filesCompacted,
    ...(await vacuum(table, new Date(now - retentionHours * 3_600_000), handoffs)),
  };
}
