import { PermanentError } from '../../pipeline/errors.ts';
import { type EntityKey, tableName } from '../../pipeline/names.ts';
import type { NodePlan } from '../../pipeline/plan.ts';
import { entityOf, type Plan } from '../../pipeline/plan.ts';
import type { Table } from '../lake/table.ts';
import { FileSet } from '../sql/file-set.ts';
import { Relation } from '../sql/relation.ts';
import type { View } from '../sql/views.ts';
import { tableView } from '../sql/views.ts';
import type { Workspace } from '../sql/workspace.ts';
import { declaredShape } from './declared-shape.ts';

/** The tables that a step reads, each pinned to the version that it first saw. */
export class Inputs {
  private readonly pinned = new Map<EntityKey, Promise<Table>>();

  constructor(
    private readonly workspace: Workspace,
    readonly plan: Plan,
    private readonly reader: NodePlan,
    private readonly open: (key: EntityKey) => Promise<Table>,
    private readonly warn: (message: string) => void,
  ) {}

  table(key: EntityKey): Promise<Table> {
    const table = this.pinned.get(key) ?? this.open(key);
    this.pinned.set(key, table);
    return table;
  }

  /** Undefined for a table that has not been built. */
  async relation(key: EntityKey): Promise<Relation | undefined> {
    return Relation.of(this.workspace, await this.table(key));
  }

  pinnedTables(): Promise<Table[]> {
    return Promise.all(this.pinned.values());
  }

  /** The tables as views for `defineViews`. One that has not been built is empty, where that is allowed. */
  async views(keys: readonly EntityKey[], lineage?: readonly string[]): Promise<View[]> {
    const views: View[] = [];
    for (const key of keys) {
      const { store, content } = await this.table(key);
      const stored = content ?? { columns: await this.columnsOf(key), partitionBy: [], files: [] };
      views.push(tableView(key, FileSet.ofRows(this.workspace, store, stored), lineage));
    }
    return views;
  }

  async columnsOf(key: EntityKey): ReturnType<typeof declaredShape> {
    return (await this.table(key)).content?.columns ?? this.standInColumns(key);
  }

  private standInColumns(key: EntityKey): ReturnType<typeof declaredShape> {
    if (this.reader.onUpstreamFailure !== 'continue') {
      throw new PermanentError(`${tableName(key)} has not been built yet.`, {
        suggestion: entityOf(this.plan, key).enabled
          ? `Build it too: steplake run --select +${this.reader.key}`
          : `It is disabled. Enable it, or disable ${this.reader.key} too.`,
      });
    }
    this.warn(`${tableName(key)} has not been built yet, so it was read as empty.`);
    return this.workspace.beside((scratch) =>
      declaredShape(scratch, this.plan, entityOf(this.plan, key)),
    );
  }
}
