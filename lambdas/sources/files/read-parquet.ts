import { parquetMetadata } from 'hyparquet';
import { messageOf, truncate } from '../../../pipeline/error-record.ts';
import { PipelineExecutionError, SqlError, UnreadableFileError } from '../../../pipeline/errors.ts';
import { groupBy } from '../../../pipeline/group-by.ts';
import { literal, literalList } from '../../../pipeline/sql.ts';
import { listSome } from '../../../pipeline/text.ts';
import type { ResultColumn } from '../../sql/database.ts';
import type { Workspace } from '../../sql/workspace.ts';
import type { TextRows } from '../text/text-rows.ts';
import { typedRowsSql } from '../text/typed-rows.ts';
import type { FileReader, ReaderContext } from './file-reader.ts';
import { type LandedFile, localCopy, unreadable } from './landed-file.ts';

interface Saved {
  readonly key: string;
  readonly path: string;
  /** The same for files that have the same fields and types. */
  readonly schema: string;
}

/** Small files that share a schema are read in one scan, as a query costs more than such a file's rows. */
export function parquetReader(context: ReaderContext): FileReader {
  const saved: Saved[] = [];
  return {
    async fetch(file) {
      const path = await localCopy(file, context.rows.workspace);
      if (!path) return async () => {};
      const schema = schemaOf(file) ?? path;
      return async () => {
        saved.push({ key: file.key, path, schema });
      };
    },

    async finish() {
      for (const files of groupBy(saved.splice(0), ({ schema }) => schema).values())
        await readSound(files, context);
      return undefined;
    },
  };
}

function schemaOf({ held, gzipped }: LandedFile): string | undefined {
  if (!held || gzipped) return undefined;
  try {
    return JSON.stringify(parquetMetadata(new Uint8Array(held).buffer).schema);
  } catch {
    // DuckDB then gets the file alone, and says what is wrong with it.
    return undefined;
  }
}

/** When a scan fails, its halves are tried, until each file at fault stands alone. */
async function readSound(files: readonly Saved[], context: ReaderContext): Promise<void> {
  try {
    await readTogether(files, context);
  } catch (error) {
    if (!(error instanceof UnreadableFileError)) throw error;
    if (files.length === 1) return context.setAside(error);
    await readSound(files.slice(0, files.length / 2), context);
    await readSound(files.slice(files.length / 2), context);
  }
}

async function readTogether(files: readonly Saved[], context: ReaderContext): Promise<void> {
  const { rows } = context;
  const [first] = files as [Saved];
  const { scan, fields } = await openParquet(
    first,
    files.map(({ path }) => path),
    rows.workspace,
  );
  const names = fields.map(({ name }) => name);
  if (!names.some((name) => rows.isDeclared(name))) {
    const cause = `it has none of the declared columns, only ${listSome(names, 20)}`;
    throw unreadable(first, cause, "Fix the entity's columns.");
  }
  // A field of the file would hide the column of DuckDB's own that has its name.
  const hidesOwn = names.some((name) => /^(file_index|file_row_number)$/i.test(name));
  if (hidesOwn && files.length > 1) {
    for (const file of files) await readSound([file], context);
    return;
  }
  const query = typedRowsSql(rows, {
    scan,
    fields,
    keys: files.map(({ key }) => key),
    fileNumber: 'file_index::bigint + 1',
    rowNumber: hidesOwn ? 'row_number() over ()' : 'file_row_number + 1',
  });
  await asParquet(first, rows.insert(query));
  if (fields.some(({ type }) => type.toString().includes('DOUBLE')))
    await warnOfRounding(first, rows);
}

/** DuckDB gives a decimal that is too wide for it, such as BigQuery's BIGNUMERIC, as a double. */
async function warnOfRounding({ path }: Saved, rows: TextRows): Promise<void> {
  const wide = await rows.workspace.db.rows<{ name: string }>(
    `select name from parquet_schema(${literal(path)}) where "precision" > 38`,
  );
  for (const { name } of wide)
    rows.warn(
      `The Parquet field ${name} is a decimal of more than 38 digits, and only about 15 of them are read. To keep all, export it as text.`,
    );
}

export async function openParquet(
  file: Pick<LandedFile, 'key'>,
  paths: readonly string[],
  { db }: Workspace,
): Promise<{ scan: string; fields: ResultColumn[] }> {
  const scanOf = (some: readonly string[]): string =>
    `read_parquet(${literalList(some)}, hive_partitioning = false, can_have_nan = true)`;
  const fields = await asParquet(file, db.columnsOf(`from ${scanOf(paths.slice(0, 1))}`));
  return { scan: scanOf(paths), fields };
}

async function asParquet<Result>(
  file: Pick<LandedFile, 'key'>,
  reading: Promise<Result>,
): Promise<Result> {
  try {
    return await reading;
  } catch (error) {
    const ranOutOfRoom = error instanceof PipelineExecutionError && !(error instanceof SqlError);
    if (ranOutOfRoom) throw error;
    const [line = ''] = messageOf(error).split('\n', 1);
    const cause = truncate(line.replace(/ ?['"]\/\S+['"]/g, ''), 200);
    if (/magic bytes|too small|Footer length/i.test(cause))
      throw unreadable(
        file,
        `it is not sound Parquet (${cause})`,
        'Upload it again if it was cut off.',
      );
    throw unreadable(
      file,
      `DuckDB cannot read it (${cause})`,
      'Unless it is damaged, it uses a part of Parquet that DuckDB lacks. Write it again with plain types and the default encoding, or read it with parse.',
    );
  }
}
