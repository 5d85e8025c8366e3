import { PermanentError } from '../../pipeline/errors.ts';
import { type EntityKey, tableName } from '../../pipeline/names.ts';
import type { NodePlan } from '../../pipeline/plan.ts';
import { entityOf, type Plan } from '../../pipeline/plan.ts';
import type { Table } from '../lake/table.ts';
import { Relation } from '../sql/relation.ts';
import { emptyRelation } from '../sql/types.ts';
import { defineView } from '../sql/views.ts';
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

  /** Makes the tables' names stand for their rows. */
  async define(keys: readonly EntityKey[], lineage?: readonly string[]): Promise<void> {
    for (const key of keys) {
      const columns = await this.columnsOf(key);
      const relation = (await (await this.relation(key))?.scan()) ?? emptyRelation(columns);
      await defineView(this.workspace.db, key, { relation, columns }, lineage);
    }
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
