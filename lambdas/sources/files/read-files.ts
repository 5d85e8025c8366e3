import { createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { pipeline } from 'node:stream/promises';
import pMap from 'p-map';
import { UnreadableFileError } from '../../../pipeline/errors.ts';
import { groupBy } from '../../../pipeline/group-by.ts';
import { SOURCE_FILE } from '../../../pipeline/names.ts';
import type { FileSourcePlan } from '../../../pipeline/plan.ts';
import { literal } from '../../../pipeline/sql.ts';
import { compareKeys, PARALLEL_TRANSFERS } from '../../store/object-store.ts';
import type { BatchStream } from '../source.ts';
import { RecordMapper } from '../text/record-mapper.ts';
import type { TextRows } from '../text/text-rows.ts';
import { type CsvBody, extractBody, layoutOf } from './csv-body.ts';
import type { PackedCsvFiles } from './csv-packed-files.ts';
import { formatOf, type LandedFile, onDisk } from './landed-file.ts';
import type { CsvScan } from './read-csv.ts';
import { scanCsv } from './read-csv.ts';
import { readJson } from './read-json.ts';
import { readParquet } from './read-parquet.ts';

// Below this, the queries that streaming adds cost more than the tables that it spares.
const STREAM_FROM_BYTES = 2 ** 20;

export interface FilesRead {
  /** By key, for the entity's `onBadFile` to deal with. Each gave one row that says so, and none of its own. */
  readonly unreadable: ReadonlyMap<string, UnreadableFileError>;
  /** CSV rows that have not been put into `rows`. */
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

  const bodies = new Map<LandedFile, CsvBody | undefined>();
  const packs = new Map<string, PackedCsvFiles>();
  const copies = new Map<LandedFile, string>();
  const fetch = async (file: LandedFile): Promise<void> => {
    const format = plan.format ?? formatOf(file.key);
    if (format === 'csv' || format === 'tsv')
      return void bodies.set(
        file,
        await extractBody(file, rows, plan.encoding, info, packs).catch(setAside),
      );
    const path = rows.workspace.newPath();
    copies.set(file, path);
    await pipeline(file.open(), createWriteStream(path));
  };
  await pMap(files, fetch, { concurrency: PARALLEL_TRANSFERS });

  for (const pack of packs.values()) pack.flush();

  // In the order of their keys, as each may add columns.
  for (const file of files) {
    const path = copies.get(file);
    if (!path) continue;
    const [format, copy] = [plan.format ?? formatOf(file.key), onDisk(file.key, path)];
    await (format === 'json' || format === 'jsonl'
      ? readJson(copy, format, plan.encoding, mapper)
      : readParquet(copy, rows)
    ).catch(setAside);
    await rm(path);
  }

  const layouts = groupBy(
    new Set(files.flatMap((file) => bodies.get(file) ?? [])),
    ({ header, pack }) => `${Boolean(pack)} ${layoutOf(header)}`,
  );
  let streamed: CsvScan | undefined;
  for (const group of layouts.values()) {
    const scan = await scanCsv(group, rows, mapper);
    const isLarge = group.reduce((sum, { bytes }) => sum + bytes, 0) >= STREAM_FROM_BYTES;
    if (mayStream && isLarge && !scan.needsTable && !streamed) streamed = scan;
    else {
      await scan.insert();
      errors.push(...(await scan.holdRejects()));
    }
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

function toStream(scan: CsvScan, rows: TextRows, mapper: RecordMapper): BatchStream {
  return {
    incoming: rows.toBatch(scan.query),
    async finish() {
      const spoiled = await scan.holdRejects();
      await mapper.finish();
      return spoiled.length === 0;
    },
  };
}
