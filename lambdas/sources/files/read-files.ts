import pMap from 'p-map';
import { UnreadableFileError } from '../../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import { literal } from '../../../pipeline/sql.ts';
import { compareKeys, PARALLEL_TRANSFERS } from '../../store/object-store.ts';
import type { BatchStream } from '../source.ts';
import { RecordMapper } from '../text/record-mapper.ts';
import type { TextRows } from '../text/text-rows.ts';
import type {
  AddRows,
  CreateReader,
  FileReader,
  PendingScan,
  ReaderContext,
} from './file-reader.ts';
import { FORMATS, formatOf } from './formats.ts';
import type { LandedFile } from './landed-file.ts';

export interface FilesRead {
  /** By key, for the entity's `onBadFile` policy. In place of its rows, each file has one that holds its error. */
  readonly unreadable: ReadonlyMap<string, UnreadableFileError>;
  /** Further rows, which are not in `rows`. */
  readonly stream?: BatchStream;
}

/** Reads files of any format into text rows. */
export async function readFiles(
  files: readonly LandedFile[],
  plan: FileSourcePlan,
  rows: TextRows,
  info: (message: string) => void,
  mayStream: boolean,
): Promise<FilesRead> {
  const mapper = new RecordMapper(rows);
  const errors: UnreadableFileError[] = [];
  const setAside = (error: unknown): undefined => {
    if (!(error instanceof UnreadableFileError)) throw error;
    errors.push(error);
  };
  const context: ReaderContext = { plan, rows, mapper, info, setAside };

  const readers = new Map<CreateReader, FileReader>();
  const fetch = (file: LandedFile): Promise<AddRows | undefined> => {
    const { createReader } = FORMATS[plan.format ?? formatOf(file.key)];
    const reader = readers.get(createReader) ?? createReader(context);
    readers.set(createReader, reader);
    return reader.fetch(file).catch(setAside);
  };
  for (const addRows of await pMap(files, fetch, { concurrency: PARALLEL_TRANSFERS }))
    await addRows?.().catch(setAside);

  let streamed: PendingScan | undefined;
  for (const reader of readers.values()) {
    const scan = await reader.finish?.(mayStream && !streamed);
    streamed ??= scan;
  }
  await mapper.finish();

  const unreadable = new Map(
    errors
      .map((error) => [error.context.file as string, error] as const)
      .sort(([a], [b]) => compareKeys(a, b)),
  );
  for (const [key, { message }] of unreadable) {
    await rows.workspace.db.run(`delete from ${rows.table} where ${SOURCE_FILE} = ${literal(key)}`);
    await rows.insert(`select ${literal(key)} as ${SOURCE_FILE}, ${literal(message)} as __problem`);
  }
  return { unreadable, stream: streamed && toStream(streamed, rows, mapper) };
}

function toStream(scan: PendingScan, rows: TextRows, mapper: RecordMapper): BatchStream {
  return {
    batch: rows.toBatch(scan.query),
    async finish() {
      const unreadable = await scan.holdRejects();
      await mapper.finish();
      return unreadable.length === 0;
    },
  };
}
