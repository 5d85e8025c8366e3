import { isArchive } from '../../../pipeline/archive-members.ts';
import { formatOf } from './file-kinds.ts';
import type {
  AddRows,
  CreateReader,
  FileReader,
  PendingScan,
  ReaderContext,
} from './file-reader.ts';
import { READERS } from './formats.ts';
import type { LandedFile } from './landed-file.ts';
import { type PeekedFile, peek } from './peek-file.ts';
import { zipReader } from './read-zip.ts';

/** Hands each of a step's files to the reader of its format. Files of one format share a reader. */
export class StepReaders {
  private readonly context: ReaderContext;
  private readonly readers = new Map<CreateReader, FileReader>();
  private latest: FileReader | undefined;

  /** `ownReader` takes the place of every format's. */
  constructor(
    context: Omit<ReaderContext, 'fetch'>,
    private readonly ownReader?: CreateReader,
  ) {
    this.context = { ...context, fetch: (file) => this.fetch(file) };
  }

  /** An archive has no rows of its own. Each of its members comes through here again. */
  async fetch(landed: LandedFile): Promise<AddRows> {
    const file = await peek(landed);
    try {
      return await (isArchive(file.key)
        ? zipReader(this.context).fetch(file)
        : this.fetchRows(file));
    } finally {
      await file.close();
    }
  }

  /** Has each reader take the files that it kept waiting. With `mayStream`, one scan may be left to the caller. */
  async finish(mayStream: boolean): Promise<PendingScan | undefined> {
    let streamed: PendingScan | undefined;
    for (const reader of this.readers.values()) {
      const scan = await reader.finish?.(mayStream && !streamed);
      streamed ??= scan;
    }
    return streamed;
  }

  private async fetchRows(file: PeekedFile): Promise<AddRows> {
    const { context } = this;
    const create = this.ownReader ?? READERS[formatOf(file, context.plan.format)];
    const reader = this.readers.get(create) ?? create(context);
    this.readers.set(create, reader);
    const addRows = await reader.fetch(file);
    return context.rows.reading.newColumns ? this.inTurn(reader, addRows) : addRows;
  }

  /** The first file with a new column gives it its type, so no reader may keep a file waiting behind a later one. */
  private inTurn(reader: FileReader, addRows: AddRows): AddRows {
    return async () => {
      if (this.latest !== reader) await this.latest?.finish?.(false);
      this.latest = reader;
      await addRows();
    };
  }
}
