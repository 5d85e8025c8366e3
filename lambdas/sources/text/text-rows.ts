import type { ColumnType } from '../../../pipeline/definition.ts';
import { SchemaMismatchError } from '../../../pipeline/errors.ts';
import { ROW, SOURCE_FILE } from '../../../pipeline/names.ts';
import type { DeclaredColumn, EntityPlan, Reading } from '../../../pipeline/plan.ts';
import { looseName, MAX_COLUMNS } from '../../../pipeline/schema/columns.ts';
import { identifier } from '../../../pipeline/sql.ts';
import { listSome } from '../../../pipeline/text.ts';
import type { Column } from '../../lake/delta-actions.ts';
import type { Batch } from '../../sql/batch.ts';
import { declaredTypeOf, findColumn } from '../../sql/types.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { castText } from './casts.ts';
import { pathSegments } from './field-text.ts';
import { folderValuesOf } from './folder-values.ts';
import { withMasks } from './masking.ts';
import { STREAM_FROM_BYTES, TextSpool } from './text-spool.ts';

/** Rows that never enter the table of `TextRows`. */
export interface TextScan {
  /** Gives some of its columns. */
  readonly query: string;
  /** Set when the spelling of every value has been checked already. */
  readonly isPlain?: boolean;
}

/** How a source's fields differ from the declared columns. */
export interface Drift {
  readonly extra: readonly string[];
  readonly missing: readonly string[];
  /** The type that an extra field has in its source. */
  readonly typeOf?: (field: string) => ColumnType;
}

/** A column that reads from a top-level field, and the rest of its path below that field. */
export interface Mapping {
  readonly index: number;
  readonly below: readonly string[];
}

/**
 * Where every reader puts its rows, as text, so that all formats share one set of casts. A row
 * that could not be split into values has a `__problem`, and its `_line` and `_raw` text.
 */
export class TextRows {
  readonly table: string;
  /** The declared columns, and after them those that `evolve` has added. */
  readonly columns: DeclaredColumn[] = [];
  /** The declared columns that a source should have. */
  readonly expected: readonly DeclaredColumn[];
  /** The position of `_row` among the columns, or -1. */
  readonly rowIndex: number;
  /** Takes rows from JavaScript. They reach the table at `flush`. */
  spool: TextSpool;
  /** By loose name. */
  private readonly mappings = new Map<string, Mapping[]>();
  private readonly names = new Set<string>();
  private readonly warned = new Set<string>();

  /** `stored` is the columns of the table that the rows will join. */
  constructor(
    readonly workspace: Workspace,
    readonly reading: Reading,
    private readonly policy: EntityPlan['schemaDrift'],
    private readonly onWarning: (message: string) => void,
    private readonly stored: readonly Column[] = [],
  ) {
    this.table = workspace.newName('text');
    this.spool = new TextSpool(workspace.newPath(), reading);
    this.expected = reading.columns.filter(({ name }) => name !== ROW);
    this.rowIndex = reading.columns.findIndex(({ name }) => name === ROW);
    for (const column of reading.columns) this.register(column);
    workspace.db.defer(`create table ${this.table} (
      ${SOURCE_FILE} varchar, _line bigint, _raw varchar, __problem varchar,
      __dot_in_doubt boolean default false,
      ${reading.columns.map(({ name }) => `${identifier(name)} varchar`)})`);
  }

  /** The columns that take their value from a field with this name, or from inside it. */
  mappingsOf(field: string): readonly Mapping[] {
    return this.mappings.get(looseName(field)) ?? [];
  }

  /** Whether a declared column reads a field, as against none or one that `evolve` has added. */
  isDeclared(field: string): boolean {
    return this.mappingsOf(field).some(({ index }) => index < this.reading.columns.length);
  }

  /** The columns that take a field's whole value. */
  columnsFor(field: string): DeclaredColumn[] {
    return this.mappingsOf(field)
      .filter(({ below }) => below.length === 0)
      .map(({ index }) => this.columns[index] as DeclaredColumn);
  }

  /** The declared columns that a key's `name=value` folders give, by name. */
  inFolders(key: string): Map<string, string | null> {
    const values = [...folderValuesOf(key)].flatMap(([folder, value]) =>
      this.columnsFor(folder).map((column) => [column, value] as const),
    );
    return new Map(
      values
        .filter(([column]) => this.expected.includes(column))
        .map(([{ name }, value]) => [name, value]),
    );
  }

  /** Whether a new field's values are to decide its column's type. */
  takesTypeFrom(field: string): boolean {
    return this.reading.newColumns === 'typed' && !findColumn(this.stored, columnNameFor(field));
  }

  retype(index: number, type: ColumnType): void {
    this.columns[index] = { ...(this.columns[index] as DeclaredColumn), type };
  }

  /** Applies the drift policy. Under `evolve`, each extra field has a column afterwards. */
  settle(origin: string, { extra, missing, typeOf }: Drift): void {
    const differences = [
      ...(extra.length > 0 ? [`has the undeclared ${listSome(extra, 100)}`] : []),
      ...(missing.length > 0 ? [`lacks ${listSome(missing, 100)}`] : []),
    ];
    if (differences.length > 0 && this.policy === 'fail') {
      throw new SchemaMismatchError(`${origin} ${differences.join(', and ')}.`, {
        suggestion: "Fix it or the entity's columns, or set schemaDrift to 'evolve' or 'ignore'.",
        context: { extra, missing },
      });
    }
    for (const name of missing)
      this.warn(`Column ${name} is missing, so new rows hold null in it.`);
    for (const field of extra) {
      if (this.policy === 'ignore') this.warn(`Column ${field} is not declared, and was ignored.`);
      else if (this.columnsFor(field).length === 0) this.addColumn(origin, field, typeOf);
    }
  }

  /** Thousands of files may have one cause for a warning, which is given once. */
  warn(message: string): void {
    if (!this.warned.has(message)) this.onWarning(message);
    this.warned.add(message);
  }

  async insert(query: string): Promise<void> {
    await this.workspace.db.run(`insert into ${this.table} by name ${query}`);
  }

  /** Moves the spooled rows into the table. */
  async flush(): Promise<void> {
    if (this.spool.lines.isEmpty) return;
    await this.insert(this.spool.query(this.columns));
    this.spool.clear();
  }

  /** A query for the spooled rows, which then never enter the table. Undefined if they are too few for that to pay. */
  async takeSpool(): Promise<TextScan | undefined> {
    const { spool } = this;
    if (spool.lines.bytes < STREAM_FROM_BYTES) return undefined;
    this.spool = new TextSpool(this.workspace.newPath(), this.reading);
    return { query: spool.query(this.columns), isPlain: await spool.isPlain() };
  }

  /** Its own rows, or in their place those of a scan. */
  toBatch(scan?: TextScan): Batch {
    const relation = scan
      ? `((from ${this.table} limit 0) union all by name ${scan.query})`
      : this.table;
    const reading = { ...this.reading, columns: [...this.columns] };
    return castText(this.workspace, withMasks(relation, reading), reading, {
      isPlain: scan?.isPlain,
      warn: (message) => this.warn(message),
    });
  }

  private register(column: DeclaredColumn): void {
    const index = this.columns.push(column) - 1;
    if (column.name === ROW) return;
    this.names.add(looseName(column.name));
    const map = (field: string, below: readonly string[]): void => {
      this.mappings.set(looseName(field), [...this.mappingsOf(field), { index, below }]);
    };
    // A field may have a dot in its own name, so a path is tried whole as well.
    const { name, path = name } = column;
    map(path, []);
    const [top = '', ...below] = pathSegments(column.path ?? '');
    if (column.path && looseName(top) !== looseName(path)) map(top, below);
  }

  private addColumn(origin: string, field: string, typeOf: Drift['typeOf']): void {
    const name = columnNameFor(field);
    const clash = this.names.has(looseName(name));
    if (clash || this.columns.length >= MAX_COLUMNS) {
      const why = clash ? `${name} is taken` : `a table holds at most ${MAX_COLUMNS} columns`;
      throw new SchemaMismatchError(`${origin} has the new field ${field}, but ${why}.`, {
        suggestion: clash
          ? "Declare it under another name with { type, path }, or set schemaDrift to 'ignore'."
          : "If its field names are data, such as ids, turn them into rows with parse. Otherwise set schemaDrift to 'ignore'.",
      });
    }
    const stored = findColumn(this.stored, name);
    const type = stored ? declaredTypeOf(stored) : this.takesTypeFrom(field) && typeOf?.(field);
    this.register({ name, type: type || 'string', path: field });
    this.workspace.db.defer(`alter table ${this.table} add column ${identifier(name)} varchar`);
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
