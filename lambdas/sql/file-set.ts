import { stringify } from 'lossless-json';
import pMap from 'p-map';
import { columnList, literal, literalList } from '../../pipeline/sql.ts';
import { type DataFile, keyOfFile, rowCountOf } from '../lake/delta-actions.ts';
import type { DeltaContent } from '../lake/table-state.ts';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../store/object-store.ts';
import type { ExcerptRequest } from './parquet-excerpt.ts';
import { writeExcerpt } from './parquet-excerpt.ts';
import type { Filter } from './prune.ts';
import { prune } from './prune.ts';
import { castTo, emptyRelation, findColumn } from './types.ts';
import type { Workspace } from './workspace.ts';
import { type FileLayout, writeFiles } from './write-files.ts';

export interface Edit {
  /** True of the rows to remove, which it knows as `stored`. */
  readonly removeWhere: string;
  /** The only files that can hold such rows. @default all */
  readonly among?: FileSet;
  /** A query for the rows to add. */
  readonly add?: string;
  readonly sortBy?: readonly string[];
}

export interface ScanOptions {
  /** Skips the files and row groups that cannot match. Rows that do not match may still be given. */
  readonly where?: readonly Filter[];
  /** The others are given as null. @default all */
  readonly columns?: readonly string[];
  /** Adds each row's `__path`. */
  readonly withPath?: boolean;
}

// Below this, one request for the whole file is quicker than several for its parts.
const EXCERPT_FROM_BYTES = 2 ** 20;

/** Immutable Parquet files seen as one relation. A change gives a new set, and leaves these be. */
export class FileSet {
  constructor(
    private readonly workspace: Workspace,
    readonly layout: FileLayout,
    readonly files: readonly DataFile[],
  ) {}

  /** The rows that a table's readers see. */
  static ofRows(workspace: Workspace, store: ObjectStore, content: DeltaContent): FileSet {
    const { columns, partitionBy, files } = content;
    return new FileSet(workspace, { store, folder: '', columns, partitionBy }, files);
  }

  where(keep: (file: DataFile) => boolean): FileSet {
    return new FileSet(this.workspace, this.layout, this.files.filter(keep));
  }

  /** The files whose statistics and partition values do not rule the filters out. */
  async mayHold(...filters: readonly Filter[]): Promise<FileSet> {
    const { workspace, layout } = this;
    return new FileSet(
      workspace,
      layout,
      await prune(workspace.db, layout.columns, this.files, filters),
    );
  }

  /** Whether planning a scan could spare anything. */
  get isWorthPruning(): boolean {
    return this.files.length > 1 || this.files.some(({ size }) => size >= EXCERPT_FROM_BYTES);
  }

  /** Fetches what the options need of the files, and gives a relation of their rows. */
  async scan(options: ScanOptions = {}): Promise<string> {
    return (await this.mayHold(...(options.where ?? []))).scanEach(options);
  }

  private async scanEach(options: ScanOptions): Promise<string> {
    const { withPath = false } = options;
    const { partitionBy } = this.layout;
    const columns = [
      ...this.layout.columns,
      ...(withPath ? [{ name: '__path', type: 'string' }] : []),
    ];
    if (this.files.length === 0) return emptyRelation(columns);

    const paths = await pMap(this.files, (file) => this.fetch(file, options), {
      concurrency: PARALLEL_TRANSFERS,
    });
    const wanted = options.columns?.map((name) => findColumn(columns, name));
    const needsLog = withPath || partitionBy.length > 0;
    // Files from before a column was added lack it; the empty relation supplies it.
    // Other tools leave NaN out of a row group's bounds, so DuckDB must not trust those of floats.
    const stored = `(from ${emptyRelation(this.layout.columns)} union all by name
      from read_parquet(${literalList(paths)}, union_by_name = true, hive_partitioning = false, can_have_nan = true
        ${needsLog ? ", filename = '__local'" : ''}))`;
    const selected = columns.map((column) => {
      if (wanted && column.name !== '__path' && !wanted.includes(column))
        return castTo(column, 'null');
      const partition = partitionBy.indexOf(column.name);
      return castTo(
        column,
        partition < 0 ? undefined : `nullif(__partition[${partition + 1}], '')`,
      );
    });
    const log = needsLog ? `join ${this.logEntries(paths)} using (__local)` : '';
    return `(select ${selected.join(', ')} from ${stored} ${log})`;
  }

  async count(): Promise<number> {
    const counts = this.files.map(rowCountOf);
    if (counts.includes(undefined)) return this.workspace.db.count(await this.scan());
    return (counts as number[]).reduce((sum, rows) => sum + rows, 0);
  }

  async append(query: string): Promise<FileSet> {
    const added = await writeFiles(this.workspace, this.layout, query);
    return new FileSet(this.workspace, this.layout, [...this.files, ...added]);
  }

  /** Rewrites only the files that hold a row to remove. */
  async edit({ removeWhere, among = this, add, sortBy }: Edit): Promise<FileSet> {
    const removed = `coalesce(${removeWhere}, false)`;
    const hits = await this.workspace.db.rows<{ __path: string }>(
      `select distinct __path from ${await among.scan({ withPath: true })} as stored where ${removed}`,
    );
    const touched = new Set(hits.map(({ __path }) => __path));
    const names = columnList(this.layout.columns);
    const survivors = await this.where(({ path }) => touched.has(path)).scan();
    return this.where(({ path }) => !touched.has(path)).append(`
      select ${names} from ${survivors} as stored where not ${removed}
      ${add ? `union all select ${names} from (${add})` : ''}
      ${sortBy ? `order by ${columnList(sortBy)}` : ''}`);
  }

  private async fetch(file: DataFile, { where = [], columns }: ScanOptions): Promise<string> {
    const { workspace, layout } = this;
    const [key, { size }] = [keyOfFile(file), file];
    const needsAll = where.length === 0 && (columns?.length ?? Infinity) >= layout.columns.length;
    if (needsAll || size < EXCERPT_FROM_BYTES) return workspace.fetch(layout.store, key);

    const { partitionValues } = file;
    const request: ExcerptRequest = {
      size,
      columns,
      partitionValues,
      read: (start, end) => workspace.fetchRange(layout.store, key, start, end),
      prune: (rowGroups) => prune(workspace.db, layout.columns, rowGroups, where),
    };
    return workspace.fetchPart(layout.store, key, String(stringify([where, columns])), async () => {
      const path = workspace.newPath();
      return (await writeExcerpt(request, path)) ? path : workspace.fetch(layout.store, key);
    });
  }

  /** Each file's path and partition values, which only the log holds. */
  private logEntries(localPaths: readonly string[]): string {
    const entries = this.files.map(({ path, partitionValues }, index) => {
      const values = this.layout.partitionBy.map((name) => literal(partitionValues[name]));
      return `(${literal(localPaths[index])}, ${literal(path)}, [${values}]::varchar[])`;
    });
    return `(values ${entries}) as log(__local, __path, __partition)`;
  }
}
