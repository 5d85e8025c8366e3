import { createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import { messageOf, truncate } from '../../../pipeline/error-record.ts';
import { literal } from '../../../pipeline/sql.ts';
import { listSome } from '../../../pipeline/text.ts';
import type { ResultColumn } from '../../sql/database.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { fieldOf, insertTypedRows } from '../text/typed-rows.ts';
import { type CreateReader, fileByFile, type ReaderContext } from './file-reader.ts';
import { bytesOf, type LandedFile, unreadable } from './landed-file.ts';

export const parquetReader: CreateReader = fileByFile(readParquet);

async function readParquet(file: LandedFile, { rows }: ReaderContext): Promise<void> {
  const opened = await openParquet(file, rows.workspace);
  if (!opened) return;
  const { scan, fields } = opened;
  if (!rows.reading.columns.some((column) => fieldOf(column, fields))) {
    const names = listSome(
      fields.map(({ name }) => name),
      20,
    );
    throw unreadable(
      file,
      `it has none of the declared columns, only ${names}`,
      "Mend the entity's columns.",
    );
  }
  await insertTypedRows(rows, { scan, fields, origin: file.key }, (inserting) =>
    asParquet(file, inserting),
  );
}

/** Undefined for an empty file. */
export async function openParquet(
  file: LandedFile,
  workspace: Workspace,
): Promise<{ scan: string; fields: ResultColumn[] } | undefined> {
  const path = workspace.newPath();
  await pipeline(bytesOf(file), createWriteStream(path));
  if ((await stat(path)).size === 0) return undefined;
  const scan = `read_parquet(${literal(path)}, hive_partitioning = false, can_have_nan = true)`;
  return { scan, fields: await asParquet(file, workspace.db.columnsOf(`from ${scan}`)) };
}

async function asParquet<Result>(file: LandedFile, reading: Promise<Result>): Promise<Result> {
  try {
    return await reading;
  } catch (error) {
    const message = messageOf(error);
    if (/Out of Memory|No space left/i.test(message)) throw error;
    const cause = truncate(message.split('\n', 1)[0]?.replace(/ ?['"]\/\S+['"]/g, '') ?? '', 200);
    throw unreadable(file, `it is not sound Parquet (${cause})`, 'Upload it again.');
  }
}
