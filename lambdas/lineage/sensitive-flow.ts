// Follows sensitivity through one query: from its inputs' columns, through its views, to its result.

import { columnId, type TableLineage, UNKNOWN_COLUMNS } from '../../pipeline/lineage.ts';
import { type EntityKey, LINEAGE_COLUMNS, tableName } from '../../pipeline/names.ts';
import type { ViewPlan } from '../../pipeline/plan.ts';
import { reach } from '../../pipeline/reach.ts';
import {
  hasSensitive,
  isSensitive,
  markedAs,
  type SensitiveColumns,
} from '../../pipeline/sensitive.ts';
import type { Tracer } from './tracer.ts';

type Traced = Omit<TableLineage, 'key'>;
type Declared = Pick<ViewPlan, 'columnSensitivity'>;

export class SensitiveFlow {
  /** By `layer.name`, of tables and views. */
  private readonly known = new Map<string, SensitiveColumns | undefined>();
  private readonly views = new Map<string, TableLineage>();
  /** The columns that views declare sensitive. */
  private readonly markedInViews: string[] = [];

  private constructor(inputs: ReadonlyMap<EntityKey, SensitiveColumns | undefined>) {
    for (const [key, sensitive] of inputs) this.known.set(tableName(key), sensitive);
  }

  /** Each view comes after those that it names. */
  static async through(
    tracer: Tracer,
    inputs: ReadonlyMap<EntityKey, SensitiveColumns | undefined>,
    views: readonly ViewPlan[],
  ): Promise<SensitiveFlow> {
    const flow = new SensitiveFlow(inputs);
    for (const view of views) {
      const lineage = await tracer.view(view);
      flow.known.set(tableName(view.key), flow.into(lineage, view));
      flow.views.set(tableName(view.key), lineage);
      for (const { name } of lineage.columns)
        if (markedAs(true, view).includes(name.toLowerCase()))
          flow.markedInViews.push(columnId(view.key, name));
    }
    return flow;
  }

  /** The sensitive columns of a result that reads these inputs and views. */
  into(traced: Traced, declared: Declared & Pick<ViewPlan, 'views'>): SensitiveColumns {
    const [marked, cleared] = [markedAs(true, declared), markedAs(false, declared)];
    const { columns, rowsDependOn, assumed } = traced;
    const behindViews = declared.views && this.skipsViews(traced) ? this.behindMarks() : new Set();
    const isSource = (id: string): boolean => this.has(id) || behindViews.has(id);
    if (assumed !== undefined && rowsDependOn.some(isSource))
      return { columns: marked, allBut: cleared };

    // `a join b using (email)` gives the email of `a`, and each of those is also one of `b`.
    const joined = new Set(rowsDependOn.filter(isSource).map((id) => partsOf(id).column));
    const isJoined = (id: string): boolean =>
      rowsDependOn.includes(id) && joined.has(partsOf(id).column);
    const inherited = columns
      .filter(({ sources }) => sources.some((id) => isSource(id) || isJoined(id)))
      .map(({ name }) => name.toLowerCase())
      .filter((name) => !cleared.includes(name) && !LINEAGE_COLUMNS.includes(name));
    return { columns: [...new Set([...marked, ...inherited])].sort() };
  }

  private has(id: string): boolean {
    const { table, column } = partsOf(id);
    const sensitive = this.known.get(table);
    return column === UNKNOWN_COLUMNS ? hasSensitive(sensitive) : isSensitive(sensitive, column);
  }

  /** Lineage that is assumed, or is traced with the views inlined, names stored columns only. */
  private skipsViews({ columns, rowsDependOn }: Traced): boolean {
    const named = [...columns.flatMap(({ sources }) => sources), ...rowsDependOn];
    return !named.some((id) => this.views.has(partsOf(id).table));
  }

  /** All that the views' own sensitive columns are made from. */
  private behindMarks(): Set<string> {
    return reach(this.markedInViews, (id) => {
      const { table, column } = partsOf(id);
      const lineage = this.views.get(table)?.columns;
      return lineage?.find(({ name }) => name.toLowerCase() === column)?.sources ?? [];
    });
  }
}

/** A column's name may have dots, and a table's has none. The column is in lower case. */
function partsOf(id: string): { table: string; column: string } {
  const [layer, name, ...column] = id.split('.');
  return { table: `${layer}.${name}`, column: column.join('.').toLowerCase() };
}
