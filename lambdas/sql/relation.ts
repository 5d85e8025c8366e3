import { SEQ } from '../../pipeline/names.ts';
import type { Column, DataFile } from '../lake/delta-actions.ts';
import type { Table } from '../lake/table.ts';
import type { Content, Position } from '../lake/table-state.ts';
import { rangeOf } from './bounds.ts';
import { FileSet, type ScanOptions } from './file-set.ts';
import type { Workspace } from './workspace.ts';

/** Some of the rows that a table has gained or changed since a reader last looked. */
export interface Changes {
  /** The files that may hold them. */
  readonly files: FileSet;
  /** True of those rows. */
  readonly condition: string;
  /** Where the reader stands once it has taken them. */
  readonly reached: Position;
}

/** One published version of a table, as its readers see it. */
export class Relation {
  private constructor(
    private readonly rows: FileSet,
    readonly position: Position,
  ) {}

  /** Undefined until the table's first publish. */
  static of(workspace: Workspace, table: Table): Relation | undefined {
    const { store, position } = table;
    return (
      position && new Relation(FileSet.ofRows(workspace, store, table.content as Content), position)
    );
  }

  get columns(): readonly Column[] {
    return this.rows.layout.columns;
  }

  scan(options?: ScanOptions): Promise<string> {
    return this.rows.scan(options);
  }

  /**
   * Rewrites and compaction keep `_seq`, so a range of it holds each inserted or changed row once.
   * It cannot show removed rows: a reader must start again when the generation has moved.
   */
  async changesSince(
    position: Pick<Position, 'seq'> | undefined,
    { upTo = this.position, maxBytes = Infinity }: { upTo?: Position; maxBytes?: number } = {},
  ): Promise<Changes> {
    const after = position?.seq ?? 0;
    const newer = await this.rows.mayHold({ column: SEQ, min: after + 1 });
    const through = Math.min(upTo.seq, this.lastSeqWithin(newer.files, maxBytes));
    return {
      files: await newer.mayHold({ column: SEQ, max: through }),
      condition: `${SEQ} > ${after} and ${SEQ} <= ${through}`,
      reached: { ...upTo, seq: through },
    };
  }

  /** The rows of one commit are never split, so the first may exceed the size. */
  private lastSeqWithin(files: readonly DataFile[], maxBytes: number): number {
    const inOrder = files
      .map((file) => ({ size: file.size, seq: rangeOf(file, this.columns, SEQ).max }))
      .sort((a, b) => a.seq - b.seq);
    let bytes = 0;
    for (const [index, { size }] of inOrder.entries()) {
      bytes += size;
      const previous = inOrder[index - 1];
      if (bytes > maxBytes && previous) return previous.seq;
    }
    return Infinity;
  }
}
