// Fetches some row groups and columns of a Parquet file by ranged requests, and makes a smaller
// Parquet file of them. DuckDB then reads that like any other, and never meets a missing part.

import { open } from 'node:fs/promises';
import type { ColumnChunk, ColumnMetaData, FileMetaData, RowGroup, SchemaElement } from 'hyparquet';
import { stringify } from 'lossless-json';
import { pMapIterable } from 'p-map';
import { groupBy } from '../../pipeline/group-by.ts';
import type { Measured } from './bounds.ts';

export interface ExcerptRequest {
  readonly size: number;
  readonly partitionValues: Measured['partitionValues'];
  /** Reads from `start` up to, but not including, `end`. */
  read(start: number, end: number): Promise<Buffer>;
  /** @default all */
  readonly columns?: readonly string[];
  prune<Part extends Measured>(rowGroups: readonly Part[]): Promise<readonly Part[]>;
}

interface Range {
  readonly start: number;
  readonly end: number;
}

const MAGIC = Buffer.from('PAR1');
const TRAILER_BYTES = 8;
// Enough for the footer of most files, which then takes one request.
const FOOTER_GUESS_BYTES = 16 * 2 ** 10;
// Above this share, one plain download costs less than the requests that it saves bytes for.
const LARGEST_SHARE = 0.7;
const LONGEST_REQUEST_BYTES = 8 * 2 ** 20;
const REQUESTS_AT_ONCE = 4;

/** Writes the excerpt to a path. False means that the whole file should be fetched instead. */
export async function writeExcerpt(request: ExcerptRequest, path: string): Promise<boolean> {
  const metadata = await readFooter(request);
  // The footer is written anew, which is tested for the types as DuckDB stores them.
  if (!metadata?.created_by?.startsWith('DuckDB')) return false;

  const names = columnsToKeep(metadata, request.columns);
  const measured = metadata.row_groups.map((group) => ({
    group,
    partitionValues: request.partitionValues,
    stats: statsOf(group),
  }));
  const groups = (await request.prune(measured)).map(({ group }) => ({
    ...group,
    columns: group.columns.filter((chunk) => names.has(topNameOf(chunk))),
  }));
  const ranges = groups.flatMap(({ columns }) => columns.map(rangeOf));
  if (ranges.reduce((sum, { start, end }) => sum + end - start, 0) > request.size * LARGEST_SHARE)
    return false;

  const file = await open(path, 'w');
  try {
    await file.appendFile(MAGIC);
    const parts = pMapIterable(joined(ranges), ({ start, end }) => request.read(start, end), {
      concurrency: REQUESTS_AT_ONCE,
    });
    for await (const bytes of parts) await file.appendFile(bytes);
    await file.appendFile(await footerOf(metadata, names, groups));
    await file.appendFile(MAGIC);
  } finally {
    await file.close();
  }
  return true;
}

/** Undefined for a footer that is not understood here. DuckDB may still read the file, or say why not. */
async function readFooter({ size, read }: ExcerptRequest): Promise<FileMetaData | undefined> {
  const { parquetMetadata } = await import('hyparquet');
  let tail = await read(Math.max(0, size - FOOTER_GUESS_BYTES), size);
  if (tail.length < TRAILER_BYTES || !tail.subarray(-MAGIC.length).equals(MAGIC)) return undefined;
  const length = tail.readUInt32LE(tail.length - TRAILER_BYTES) + TRAILER_BYTES;
  if (length > size) return undefined;
  if (length > tail.length)
    tail = Buffer.concat([await read(size - length, size - tail.length), tail]);
  try {
    return parquetMetadata(new Uint8Array(tail).buffer, { geoparquet: false });
  } catch {
    return undefined;
  }
}

/** A file needs a column to have rows, so one that is only counted keeps its smallest. */
function columnsToKeep(
  { row_groups: groups }: FileMetaData,
  wanted: readonly string[] | undefined,
): Set<string> {
  const chunks = groups.flatMap(({ columns }) => columns);
  const sizes = [...groupBy(chunks, topNameOf)].map(([name, parts]) => ({
    name,
    bytes: parts.reduce((sum, chunk) => sum + Number(detailsOf(chunk).total_compressed_size), 0),
  }));
  const lowerCase = wanted?.map((name) => name.toLowerCase());
  const kept = sizes.filter(({ name }) => lowerCase?.includes(name.toLowerCase()) ?? true);
  const chosen = kept.length > 0 ? kept : sizes.sort((a, b) => a.bytes - b.bytes).slice(0, 1);
  return new Set(chosen.map(({ name }) => name));
}

/** A row group's statistics, in the form that Delta gives a file's. */
function statsOf({ columns, num_rows: numRecords }: RowGroup): string | undefined {
  const flat = columns.map(detailsOf).filter(({ path_in_schema: path }) => path.length === 1);
  const section = (
    pick: (statistics: NonNullable<ColumnMetaData['statistics']>) => unknown,
  ): object =>
    Object.fromEntries(
      flat.map(({ path_in_schema: [name], statistics = {} }) => {
        const value = pick(statistics);
        return [name, value instanceof Uint8Array ? undefined : value];
      }),
    );
  return stringify({
    numRecords,
    minValues: section((one) => (one.is_min_value_exact === false ? undefined : one.min_value)),
    maxValues: section((one) => (one.is_max_value_exact === false ? undefined : one.max_value)),
    nullCount: section((one) => one.null_count),
  });
}

/** The chunks lie end to end in the excerpt, so each moves by the bytes that were left out before it. */
async function footerOf(
  metadata: FileMetaData,
  names: ReadonlySet<string>,
  groups: readonly RowGroup[],
): Promise<Uint8Array> {
  const { ByteWriter } = await import('hyparquet-writer');
  const { writeMetadata } = await import('hyparquet-writer/src/metadata.js');
  let offset = MAGIC.length;
  const moved = (chunk: ColumnChunk): ColumnChunk => {
    const { start, end } = rangeOf(chunk);
    const shift = BigInt(offset - start);
    offset += end - start;
    const {
      statistics: _statistics,
      bloom_filter_offset: _offset,
      bloom_filter_length: _length,
      ...details
    } = detailsOf(chunk);
    const dictionary = details.dictionary_page_offset;
    return {
      file_offset: 0n,
      meta_data: {
        ...details,
        data_page_offset: details.data_page_offset + shift,
        dictionary_page_offset: dictionary ? dictionary + shift : undefined,
      },
    };
  };
  const writer = new ByteWriter();
  const excerpt: FileMetaData = {
    ...metadata,
    schema: await schemaWith(metadata, names),
    num_rows: groups.reduce((sum, group) => sum + group.num_rows, 0n),
    row_groups: groups.map(({ columns, total_byte_size, num_rows }) => ({
      columns: columns.map(moved),
      total_byte_size,
      num_rows,
    })),
  };
  // The writer is typed with its own, older copy of the reader.
  writeMetadata(writer, excerpt as Parameters<typeof writeMetadata>[1]);
  return new Uint8Array(writer.getBuffer());
}

async function schemaWith(
  metadata: FileMetaData,
  names: ReadonlySet<string>,
): Promise<SchemaElement[]> {
  const { parquetSchema } = await import('hyparquet');
  const root = parquetSchema(metadata);
  const flattened = ({ element, children }: typeof root): SchemaElement[] => [
    element,
    ...children.flatMap(flattened),
  ];
  const kept = root.children.filter(({ element }) => names.has(element.name));
  return [{ ...root.element, num_children: kept.length }, ...kept.flatMap(flattened)];
}

/** Neighbours are fetched in one request. */
function joined(ranges: readonly Range[]): Range[] {
  const requests: Range[] = [];
  for (const { start, end } of ranges) {
    const last = requests.at(-1);
    if (last?.end === start && end - last.start <= LONGEST_REQUEST_BYTES)
      requests.splice(-1, 1, { start: last.start, end });
    else requests.push({ start, end });
  }
  return requests;
}

function rangeOf(chunk: ColumnChunk): Range {
  const { dictionary_page_offset, data_page_offset, total_compressed_size } = detailsOf(chunk);
  const start = Number(dictionary_page_offset || data_page_offset);
  return { start, end: start + Number(total_compressed_size) };
}

function topNameOf(chunk: ColumnChunk): string {
  return detailsOf(chunk).path_in_schema[0] as string;
}

/** Only an encrypted column lacks these. */
function detailsOf({ meta_data }: ColumnChunk): ColumnMetaData {
  return meta_data as ColumnMetaData;
}
