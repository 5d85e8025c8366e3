import { pMapIterable } from 'p-map';
import { isArchive, LANDING_KEY_SQL } from '../../../pipeline/archive-members.ts';
import { UnreadableFileError } from '../../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import { literal, literalList } from '../../../pipeline/sql.ts';
import { compareKeys, PARALLEL_TRANSFERS } from '../../store/object-store.ts';
import type { BatchStream } from '../source.ts';
import type { TextRows } from '../text/text-rows.ts';
import type { CreateReader, PendingScan, ReadingPlan } from './file-reader.ts';
import { type LandedFile, withoutQuote } from './landed-file.ts';
import { StepReaders } from './step-readers.ts';

export interface FilesToRead {
  readonly files: readonly LandedFile[];
  readonly plan: ReadingPlan;
  readonly rows: TextRows;
  /** Takes the place of every format's reader. */
  readonly ownReader?: CreateReader;
  /** Files that are known to be unreadable, and are not among `files`. */
  readonly refused?: readonly UnreadableFileError[];
  readonly info: (message: string) => void;
  readonly mayStream?: boolean;
}

export interface FilesRead {
  /** By key, for the entity's `onBadFile` policy. In place of its rows, each file has one that holds its error. */
  readonly unreadable: ReadonlyMap<string, UnreadableFileError>;
  /** Further rows, which are not in `rows`. */
  readonly stream?: BatchStream;
}

/** Reads files of any format into text rows. */
export async function readFiles(request: FilesToRead): Promise<FilesRead> {
  const { files, plan, rows, ownReader, info, mayStream = false } = request;
  const errors = [...(request.refused ?? [])];
  const setAside = (error: unknown): undefined => {
    if (!(error instanceof UnreadableFileError)) throw error;
    errors.push(rows.workspace.withheld ? withoutQuote(error) : error);
  };

  const readers = new StepReaders({ plan, rows, info, setAside }, ownReader);
  // Fetching stays a few files ahead of reading, which bounds what is held in memory and on disk.
  const fetched = pMapIterable(files, (file) => readers.fetch(file).catch(setAside), {
    concurrency: PARALLEL_TRANSFERS,
    backpressure: 2 * PARALLEL_TRANSFERS,
  });
  for await (const addRows of fetched) await addRows?.().catch(setAside);

  let streamed = await readers.finish(mayStream);
  // The spool may hold the first rows of an unreadable file, and only a table can lose them again.
  const spooled = mayStream && !streamed && errors.length === 0 && (await rows.takeSpool());
  if (spooled) streamed = { ...spooled, holdRejects: async () => [] };
  await rows.flush();

  const unreadable = new Map(
    errors
      .map((error) => [error.context.file as string, error] as const)
      .reverse()
      .sort(([a], [b]) => compareKeys(a, b)),
  );
  await replaceRows(rows, unreadable);
  return { unreadable, stream: streamed && toStream(streamed, rows, unreadable) };
}

async function replaceRows(rows: TextRows, unreadable: FilesRead['unreadable']): Promise<void> {
  if (unreadable.size === 0) return;
  await rows.workspace.db.run(
    `delete from ${rows.table} where ${LANDING_KEY_SQL} in ${literalList([...unreadable.keys()])}`,
  );
  const problems = [...unreadable].map(
    ([key, { message }]) => `(${literal(key)}, ${literal(message)})`,
  );
  await rows.insert(`from (values ${problems}) as files(${SOURCE_FILE}, __problem)`);
}

function toStream(scan: PendingScan, rows: TextRows, before: FilesRead['unreadable']): BatchStream {
  return {
    batch: rows.toBatch(scan),
    async finish() {
      const unreadable = await scan.holdRejects();
      await rows.flush();
      // The sound members of an archive with an unsound one may have been among these rows.
      return unreadable.length === 0 && ![...before.keys()].some(isArchive);
    },
  };
}
