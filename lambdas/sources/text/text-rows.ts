import { SchemaMismatchError } from '../../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn, EntityPlan, Reading } from '../../../pipeline/plan.ts';
import { looseName, MAX_COLUMNS } from '../../../pipeline/schema/columns.ts';
import { identifier } from '../../../pipeline/sql.ts';
import { listSome } from '../../../pipeline/text.ts';
import type { Batch } from '../../sql/batch.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { castText } from './casts.ts';

/** How a source's fields differ from the declared columns. */
export interface Drift {
  readonly extra: readonly string[];
  readonly missing: readonly string[];
}

/**
 * Where every reader puts its rows, as text, so that all formats share one set of casts. A row
 * that could not be split into values has a `__problem`, and its `_line` and `_raw` text.
 */
export class TextRows {
  readonly columns: DeclaredColumn[];

  private constructor(
    readonly workspace: Workspace,
    readonly table: string,
    readonly reading: Reading,
    private readonly policy: EntityPlan['schemaDrift'],
    private readonly warn: (message: string) => void,
  ) {
    this.columns = [...reading.columns];
  }

  static create(
    workspace: Workspace,
    reading: Reading,
    policy: EntityPlan['schemaDrift'],
    warn: (message: string) => void,
  ): TextRows {
    const table = workspace.newName('text');
    workspace.db.defer(`create table ${table} (
      ${SOURCE_FILE} varchar, _line bigint, _raw varchar, __problem varchar,
      __dot_in_doubt boolean default false,
      ${reading.columns.map(({ name }) => `${identifier(name)} varchar`)})`);
    return new TextRows(workspace, table, reading, policy, warn);
  }

  /** The columns that take their value from a field with this name. */
  columnsFor(field: string): DeclaredColumn[] {
    const wanted = looseName(field);
    return this.columns.filter(({ name, path = name }) => looseName(path) === wanted);
  }

  /** Applies the drift policy. Under `evolve`, each extra field has a text column afterwards. */
  async settle(origin: string, { extra, missing }: Drift): Promise<void> {
    const differences = [
      ...(extra.length > 0 ? [`has the undeclared ${listSome(extra, 100)}`] : []),
      ...(missing.length > 0 ? [`lacks ${listSome(missing, 100)}`] : []),
    ];
    if (differences.length > 0 && this.policy === 'fail') {
      throw new SchemaMismatchError(`${origin} ${differences.join(', and ')}.`, {
        suggestion: "Mend it or the entity's columns, or set schemaDrift to 'evolve' or 'ignore'.",
        context: { extra, missing },
      });
    }
    for (const name of missing)
      this.warn(`Column ${name} is missing, so new rows hold null in it.`);
    for (const field of extra) {
      if (this.policy === 'ignore') this.warn(`Column ${field} is not declared, and was ignored.`);
      else await this.addColumn(origin, field);
    }
  }

  async insert(query: string): Promise<void> {
    await this.workspace.db.run(`insert into ${this.table} by name ${query}`);
  }

  /** Its own rows, or in their place those of a query that has some of its columns. */
  toBatch(query?: string): Batch {
    const relation = query
      ? `((from ${this.table} limit 0) union all by name ${query})`
      : this.table;
    return castText(this.workspace, relation, { ...this.reading, columns: this.columns });
  }

  private async addColumn(origin: string, field: string): Promise<void> {
    if (this.columnsFor(field).length > 0) return;
    const name = columnNameFor(field);
    const clash = this.columns.some((column) => looseName(column.name) === looseName(name));
    if (clash || this.columns.length >= MAX_COLUMNS) {
      const why = clash ? `${name} is taken` : `a table holds at most ${MAX_COLUMNS} columns`;
      throw new SchemaMismatchError(`${origin} has the new field ${field}, but ${why}.`, {
        suggestion:
          "Declare it under another name with { type, path }, or set schemaDrift to 'ignore'.",
      });
    }
    this.columns.push({ name, type: 'string', path: field });
    await this.workspace.db.run(`alter table ${this.table} add column ${identifier(name)} varchar`);
  }
}

/** A header or key as a column name: `Order ID` and `orderId` both give `order_id`. */
export function columnNameFor(field: string): string {
  const words = field
    .normalize('NFKC')
    .replace(/(\p{Ll})(\p{Lu})/gu, '$1 $2')
    .toLowerCase()
    .match(/[\p{L}\p{N}]+/gu);
  return words?.join('_') ?? 'unnamed';
}
