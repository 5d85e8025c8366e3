import { parse } from 'lossless-json';
import { messageOf, truncate } from '../../../pipeline/error-record.ts';
import { listSome } from '../../../pipeline/text.ts';
import { isRecord, MAX_NESTING } from '../text/field-text.ts';
import { MAX_LINE_BYTES } from '../text/record-mapper.ts';
import { type CreateReader, fileByFile, type ReaderContext } from './file-reader.ts';
import { type LandedFile, textOf, unreadable } from './landed-file.ts';

// A document is parsed in memory, where it takes about ten times this. JSON Lines is streamed.
const MAX_DOCUMENT_CHARACTERS = 128 * 2 ** 20;

type Parsed = { readonly value: unknown } | { readonly problem: string };

/** A record, or a line that should have been one. */
export type JsonItem = Parsed & { readonly line?: number; readonly raw?: string };

/** Says whether an object is a row, as against a wrapper around the rows. */
type IsRow = (record: Record<string, unknown>) => boolean;

export const jsonReader: CreateReader = fileByFile((file, context) =>
  readJson(file, 'json', context),
);
export const jsonLinesReader: CreateReader = fileByFile((file, context) =>
  readJson(file, 'jsonl', context),
);

async function readJson(
  file: LandedFile,
  format: 'json' | 'jsonl',
  { plan, mapper }: ReaderContext,
): Promise<void> {
  const { key } = file;
  const isRow: IsRow = (record) => mapper.recognises(record);
  let first = true;
  for await (const item of jsonItems(file, format, plan.encoding, isRow)) {
    const place = { origin: key, file: key, line: item.line };
    if ('problem' in item) {
      mapper.reject('not valid JSON', item.raw ?? '', place);
      continue;
    }
    if (first && isRecord(item.value) && Object.keys(item.value).length > 0 && !isRow(item.value)) {
      const fields = listSome(Object.keys(item.value), 20);
      throw unreadable(
        file,
        `its first record has none of the declared columns, only ${fields}`,
        "Mend the entity's columns.",
      );
    }
    first = false;
    await mapper.add(item.value, place);
  }
}

export async function* jsonItems(
  file: LandedFile,
  format: 'json' | 'jsonl',
  encoding: string,
  isRow: IsRow,
): AsyncIterable<JsonItem> {
  // Firehose, Spark and BigQuery all write JSON Lines under the name .json.
  if (format === 'jsonl' || (await holdsLines(file, encoding)))
    return yield* lineItems(file, encoding);

  let text = '';
  for await (const chunk of textOf(file, encoding)) {
    text += chunk;
    if (text.length > MAX_DOCUMENT_CHARACTERS) {
      throw unreadable(
        file,
        `a JSON document may hold ${MAX_DOCUMENT_CHARACTERS / 2 ** 20} MiB`,
        'Save it as JSON Lines, which has no limit.',
      );
    }
  }
  if (text.trim() === '') return;
  const parsed = parseExactly(text);
  if ('problem' in parsed) {
    const line = text
      .slice(0, Number(/position (\d+)/.exec(parsed.problem)?.[1] ?? 0))
      .split('\n').length;
    throw unreadable(
      file,
      `its JSON is not valid at line ${line} (${parsed.problem})`,
      'Mend it, or upload it again if it was cut off.',
    );
  }
  for (const value of recordsIn(parsed.value, isRow)) yield { value };
}

/** The elements of an array, or of the one array that an object wraps, or else the object alone. */
function recordsIn(document: unknown, isRow: IsRow): unknown[] {
  if (Array.isArray(document)) return document;
  if (!isRecord(document) || isRow(document)) return [document];
  const arrays = Object.values(document).filter((value) => Array.isArray(value));
  const ofRows = arrays.filter(([first]) => isRecord(first) && isRow(first));
  if (ofRows.length === 1) return ofRows[0] as unknown[];
  return arrays.length > 0 && arrays.flat().length === 0 ? [] : [document];
}

async function holdsLines(file: LandedFile, encoding: string): Promise<boolean> {
  let top = '';
  for await (const chunk of textOf(file, encoding)) {
    top += chunk;
    if (top.length > MAX_LINE_BYTES || /\S.*\n\s*\S/.test(chunk.slice(0, 1000))) break;
  }
  const [first = '', second] = top.trim().split(/\n\s*/, 2);
  return second !== undefined && first.startsWith('{') && 'value' in parseExactly(first);
}

async function* lineItems(file: LandedFile, encoding: string): AsyncIterable<JsonItem> {
  let [line, rest] = [0, ''];
  function* itemsOf(lines: readonly string[]): Iterable<JsonItem> {
    for (const raw of lines) {
      line++;
      if (raw.trim() !== '') yield { ...parseExactly(raw), line, raw };
    }
  }
  for await (const chunk of textOf(file, encoding)) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    yield* itemsOf(lines);
    if (rest.length > MAX_LINE_BYTES) {
      throw unreadable(
        file,
        `line ${line + 1} is longer than ${MAX_LINE_BYTES / 2 ** 20} MiB`,
        'Put each record on a line of its own.',
      );
    }
  }
  yield* itemsOf([rest]);
}

/** Unlike JSON.parse, this keeps every digit and refuses a key that has two values. */
function parseExactly(text: string): Parsed {
  try {
    return { value: parse(text) };
  } catch (error) {
    const tooDeep = error instanceof RangeError;
    return {
      problem: tooDeep
        ? `nested deeper than ${MAX_NESTING} levels`
        : truncate(messageOf(error), 200),
    };
  }
}
