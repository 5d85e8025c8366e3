import { parse } from 'csv-parse/sync';
import { HEADER_SEARCH_CHARACTERS } from '../../lambdas/sources/files/csv-body.ts';
import {
  bestHeader,
  type Header,
  headerCandidates,
} from '../../lambdas/sources/files/csv-header.ts';
import { formatOf } from '../../lambdas/sources/files/formats.ts';
import { type LandedFile, textOf } from '../../lambdas/sources/files/landed-file.ts';
import { jsonItems } from '../../lambdas/sources/files/read-json.ts';
import { openParquet } from '../../lambdas/sources/files/read-parquet.ts';
import { isRecord } from '../../lambdas/sources/text/field-text.ts';
import { toDeltaType } from '../../lambdas/sql/types.ts';
import type { Workspace } from '../../lambdas/sql/workspace.ts';
import type { ColumnType } from '../../pipeline/definition.ts';

/** The first values of one of a file's fields, or its type where the format gives one. */
export interface SampledField {
  readonly name: string;
  readonly values: string[];
  type?: ColumnType;
  readonly dotInDoubt?: boolean;
}

const JSON_RECORDS = 10_000;

export function sampleFile(
  file: LandedFile,
  encoding: string,
  workspace: Workspace,
): Promise<SampledField[]> {
  const format = formatOf(file.key);
  if (format === 'parquet') return sampleParquet(file, workspace);
  return format === 'json' || format === 'jsonl'
    ? sampleJson(file, format, encoding)
    : sampleCsv(file, encoding);
}

async function sampleCsv(file: LandedFile, encoding: string): Promise<SampledField[]> {
  let text = '';
  for await (const chunk of textOf(file, encoding)) {
    text += chunk;
    if (text.length > 2 * HEADER_SEARCH_CHARACTERS) {
      text = text.slice(0, text.lastIndexOf('\n'));
      break;
    }
  }
  const rowsBelow = ({ end, separator }: Header, to?: number): string[][] =>
    parse(text.slice(end), {
      delimiter: separator,
      relax_quotes: true,
      relax_column_count: true,
      skip_empty_lines: true,
      skip_records_with_error: true,
      to,
    });
  // With no columns declared, the header is the widest line of words that the next lines match.
  const width = (header: Header): number => {
    const next = rowsBelow(header, 5);
    const matched =
      next.filter((row) => row.length >= header.fields.length).length * 2 >= next.length;
    const distinct = new Set(header.fields.filter(Boolean));
    return matched && header.fields.some((field) => /\p{L}/u.test(field)) ? distinct.size : 0;
  };
  const header = bestHeader(headerCandidates(text), width)?.header;
  if (!header) return [];

  const rows = rowsBelow(header);
  const fields = header.fields.map((name, index) => ({
    name: name || `column_${index + 1}`,
    values: rows.map((row) => row[index]?.trim() ?? '').filter(Boolean),
    dotInDoubt: header.separator === ';',
  }));
  return fields.filter(({ values }, index) => header.fields[index] || values.length > 0);
}

async function sampleJson(
  file: LandedFile,
  format: 'json' | 'jsonl',
  encoding: string,
): Promise<SampledField[]> {
  const fields = new Map<string, SampledField>();
  const holdsNoRows = (record: object): boolean =>
    !Object.values(record).some((value) => Array.isArray(value) && isRecord(value[0]));
  let [records, asked] = [0, 0];
  // Only the top-level value can be a wrapper around the rows. Every later value is a row.
  for await (const item of jsonItems(
    file,
    format,
    encoding,
    (record) => asked++ > 0 || holdsNoRows(record),
  )) {
    if (++records > JSON_RECORDS) break;
    for (const [name, value] of 'value' in item && isRecord(item.value)
      ? Object.entries(item.value)
      : []) {
      const field = fields.get(name) ?? { name, values: [] };
      fields.set(name, field);
      if (isRecord(value) || Array.isArray(value)) field.type = 'json';
      else if (value !== null) field.values.push(String(value));
    }
  }
  return [...fields.values()];
}

const DECLARED_TYPES: Readonly<Record<string, ColumnType>> = {
  byte: 'integer',
  short: 'integer',
  long: 'bigint',
  float: 'double',
  binary: 'string',
};

async function sampleParquet(file: LandedFile, workspace: Workspace): Promise<SampledField[]> {
  return ((await openParquet(file, workspace))?.fields ?? []).map(({ name, type }) => {
    const stored = toDeltaType(type);
    return {
      name,
      values: [],
      type:
        typeof stored === 'string' ? (DECLARED_TYPES[stored] ?? (stored as ColumnType)) : 'json',
    };
  });
}
