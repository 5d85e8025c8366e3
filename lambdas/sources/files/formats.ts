import type { FileFormat } from '../../../pipeline/definition.ts';
import type { CreateReader } from './file-reader.ts';
import { csvReader } from './read-csv.ts';
import { jsonLinesReader, jsonReader } from './read-json.ts';
import { parquetReader } from './read-parquet.ts';

interface Format {
  readonly extensions: readonly string[];
  readonly createReader: CreateReader;
}

export const FORMATS: Readonly<Record<FileFormat, Format>> = {
  csv: { extensions: ['csv'], createReader: csvReader },
  tsv: { extensions: ['tsv'], createReader: csvReader },
  json: { extensions: ['json'], createReader: jsonReader },
  jsonl: { extensions: ['jsonl', 'ndjson'], createReader: jsonLinesReader },
  parquet: { extensions: ['parquet'], createReader: parquetReader },
};

/** The format that a file's extension names, ignoring `.gz`. Any other file is read as CSV. */
export function formatOf(key: string): FileFormat {
  const extension = /\.(\w+?)(\.gz)?$/.exec(key.toLowerCase())?.[1] ?? '';
  const names = Object.keys(FORMATS) as FileFormat[];
  return names.find((name) => FORMATS[name].extensions.includes(extension)) ?? 'csv';
}
