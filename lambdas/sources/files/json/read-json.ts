import { listSome } from '../../../../pipeline/text.ts';
import { isRecord, pathSegments } from '../../text/field-text.ts';
import { RecordMapper } from '../../text/record-mapper.ts';
import type { TextRows } from '../../text/text-rows.ts';
import { type CreateReader, fileByFile, type ReaderContext } from '../file-reader.ts';
import { type LandedFile, unreadable, unreadableQuoting } from '../landed-file.ts';
import { FlatRecords } from './flat-records.ts';
import { JsonCursor } from './json-cursor.ts';
import { documentItems, lineItems } from './json-items.ts';
import { innerRecordsOf, layoutOf } from './json-layout.ts';

type JsonObject = Record<string, unknown>;

export const jsonReader: CreateReader = fileByFile((file, context) =>
  readJson(file, 'json', context),
);
export const jsonLinesReader: CreateReader = fileByFile((file, context) =>
  readJson(file, 'jsonl', context),
);

async function readJson(
  file: LandedFile,
  format: 'json' | 'jsonl',
  { plan, rows }: ReaderContext,
): Promise<void> {
  const records = plan.parsing?.records;
  const { hasLines = false, outline } = records ? {} : await layoutOf(file, format, plan.encoding);
  const path = records ? pathSegments(records) : outline && wrappedAt(file, outline, rows);

  const mapper = new RecordMapper(rows, file.key, file.key);
  const flat = new FlatRecords(mapper, file.key);
  const cursor = new JsonCursor(file, plan.encoding);
  try {
    let isFirst = true;
    for await (const item of hasLines
      ? lineItems(cursor, flat)
      : documentItems(cursor, path ?? [], flat)) {
      if ('problem' in item) {
        rows.spool.reject('not valid JSON', item.raw, { file: file.key, line: item.line });
        continue;
      }
      if (isFirst && isRecord(item.value)) requireRow(file, item.value, rows, path ?? []);
      isFirst = false;
      mapper.add(item.value, item);
    }
  } finally {
    await cursor.close();
  }
  mapper.end();
}

function declaredIn(record: JsonObject, rows: TextRows): number {
  return Object.keys(record).filter((field) => rows.isDeclared(field)).length;
}

/** An object with no declared field and one array of rows is a wrapper, which needs no `records`. */
function wrappedAt(file: LandedFile, outline: JsonObject, rows: TextRows): string[] | undefined {
  if (declaredIn(outline, rows) > 0) return undefined;
  const arrays = Object.entries(outline).filter(([, value]) => Array.isArray(value)) as [
    string,
    unknown[],
  ][];
  const ofRows = arrays.filter(([, [first]]) => isRecord(first) && declaredIn(first, rows) > 0);
  if (ofRows.length === 0 && arrays.every(([, { length }]) => length === 0))
    return arrays[0] && [arrays[0][0]];
  const [key] = ofRows.length === 1 ? (ofRows[0] as [string, unknown[]]) : [];
  if (key === undefined) return undefined;

  const outer = Object.keys(outline).filter((field) => field !== key);
  if (outer.length > 0)
    rows.warn(
      `${file.key} has ${listSome(outer)} beside the records in ${key}, and that was not loaded. If it is not wanted, set records: '${key}'. To keep it, declare it, and ${key} as json.`,
    );
  return [key];
}

/** Refuses a first record that is no row, or that is more likely the envelope around the rows. */
function requireRow(
  file: LandedFile,
  record: JsonObject,
  rows: TextRows,
  above: readonly string[],
): void {
  const declared = declaredIn(record, rows);
  const inner = innerRecordsOf(record).find(
    ({ path: [top = ''], first }) => !rows.isDeclared(top) && declaredIn(first, rows) > declared,
  );
  if (inner) {
    const path = [...above, ...inner.path].join('.');
    const cause = `the declared columns fit the records in ${path} better than the object around them`;
    throw unreadable(file, cause, `To load a row for each, set records: '${path}'.`);
  }
  const fields = Object.keys(record);
  if (declared > 0 || fields.length === 0) return;
  throw unreadableQuoting(
    file,
    listSome(fields, 20),
    (quote) => `its first record has none of the declared columns, only ${quote}`,
    "Fix the entity's columns, or set records to the path of its rows.",
  );
}
