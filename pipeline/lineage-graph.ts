import { PipelineConfigurationError } from './errors.ts';
import {
  type ColumnLineage,
  columnId,
  describeColumns,
  type TableLineage,
  UNKNOWN_COLUMNS,
} from './lineage.ts';
import { type EntityKey, keyOfTable, LINEAGE_COLUMNS, tableName } from './names.ts';
import type { Plan } from './plan.ts';
import { reach } from './reach.ts';
import { didYouMean } from './text.ts';

export interface LineageNode extends ColumnLineage {
  /** `layer.table.column` */
  readonly id: string;
  readonly table: TableLineage;
  readonly inView: boolean;
  readonly description?: string;
}

export type Direction = 'upstream' | 'downstream';

/** The columns of a whole pipeline, and which is made from which. */
export class LineageGraph {
  private readonly nodes = new Map<string, LineageNode>();
  private readonly readers = new Map<string, LineageNode[]>();

  /** Each of the tables comes after those that it reads. */
  constructor(
    plan: Plan,
    readonly tables: readonly TableLineage[],
  ) {
    const views = new Set(plan.views?.map(({ key }) => key));
    const declared = new Map(
      [...plan.entities, ...(plan.views ?? [])].map((one) => [one.key, one.columnDescriptions]),
    );
    const descriptions = new Map<string, string>();
    for (const table of tables) {
      for (const [id, text] of describeColumns(table, declared.get(table.key), descriptions))
        descriptions.set(id, text);
      for (const column of table.columns) {
        const id = columnId(table.key, column.name);
        const inView = views.has(table.key);
        this.add({ ...column, id, table, inView, description: descriptions.get(id) });
      }
    }
  }

  /** The column that a user names, in any case. */
  find(name: string): LineageNode {
    const [, table, column] = /^([^.:]+[.:][^.]+)\.(.+)$/s.exec(name) ?? [];
    if (!table || !column) {
      throw new PipelineConfigurationError(`${name} does not name a column.`, {
        suggestion:
          'Give its layer, table and name, like silver.orders.amount, or a whole table, like silver.orders.',
      });
    }
    const key = keyOfTable(table);
    const columns = this.columnsOf(key);
    const found = columns.find(
      (one) => one.name.toLowerCase() === column.toLowerCase() || one.name === UNKNOWN_COLUMNS,
    );
    if (found) return found;
    const [problem, wanted, known] =
      columns.length > 0
        ? [`${tableName(key)} has no column ${column}.`, column, columns.map((one) => one.name)]
        : [`There is no table ${table}.`, table, this.tables.map((one) => tableName(one.key))];
    throw new PipelineConfigurationError(problem, { suggestion: didYouMean(wanted, known) });
  }

  /** The user's own columns of the table with this name, whose layer may be left out. */
  findTable(name: string): LineageNode[] {
    const wanted = keyOfTable(name);
    return this.tables
      .filter(({ key }) => key === wanted || key.endsWith(`:${wanted}`))
      .flatMap(({ key }) => this.columnsOf(key))
      .filter((column) => !LINEAGE_COLUMNS.includes(column.name));
  }

  columnsOf(table: EntityKey): LineageNode[] {
    const { columns = [] } = this.tables.find(({ key }) => key === table) ?? {};
    return columns.map(({ name }) => this.nodes.get(columnId(table, name)) as LineageNode);
  }

  /** The columns one step away. */
  next({ id, sources }: LineageNode, direction: Direction): readonly LineageNode[] {
    if (direction === 'downstream') return this.readers.get(id) ?? [];
    return sources.flatMap((source) => this.nodes.get(source) ?? []);
  }

  /** The columns any number of steps away, the nearest first. */
  reach(start: LineageNode, direction: Direction): LineageNode[] {
    const reached = reach([start], (node) => this.next(node, direction));
    return [...reached].slice(1);
  }

  private add(node: LineageNode): void {
    this.nodes.set(node.id, node);
    for (const source of node.sources) {
      const readers = this.readers.get(source) ?? [];
      readers.push(node);
      this.readers.set(source, readers);
    }
  }
}
