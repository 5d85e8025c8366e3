import { JsonCursor } from '../../lambdas/sources/files/json/json-cursor.ts';
import { documentItems, lineItems } from '../../lambdas/sources/files/json/json-items.ts';
import { innerRecordsOf, layoutOf } from '../../lambdas/sources/files/json/json-layout.ts';
import { type LandedFile, unreadable } from '../../lambdas/sources/files/landed-file.ts';
import { isRecord, pathSegments } from '../../lambdas/sources/text/field-text.ts';
import { looseName, MAX_COLUMNS } from '../../pipeline/schema/columns.ts';
import { listSome } from '../../pipeline/text.ts';
import type { Field, TableShape } from './table-shape.ts';

const ENVELOPES = /^(data|items|results?|records|rows|features|value|hits|docs|entries|events)$/i;
// An order has items too.
const PARTS = /^(items|entries|events|features)$/i;
const IDENTIFIER = /^_?id$|[_ -]id$|[a-z]Id$/;

/** Reads every record, since any of them may bring a field. Undefined for a file that has none. */
export async function describeJson(
  file: LandedFile,
  format: 'json' | 'jsonl',
  encoding: string,
  records?: string,
): Promise<TableShape | undefined> {
  const { hasLines = false, outline } = records ? {} : await layoutOf(file, format, encoding);
  const path = records ? pathSegments(records) : outline ? pathOfRecords(outline) : [];
  const fields = new Map<string, Field>();
  let rows = 0;
  const cursor = new JsonCursor(file, encoding);
  try {
    for await (const item of hasLines ? lineItems(cursor) : documentItems(cursor, path)) {
      rows++;
      if ('value' in item && isRecord(item.value)) addFields(file, item.value, fields);
      else if (rows === 1 && 'value' in item) throw notObjects(file, item.value);
    }
  } finally {
    await cursor.close();
  }
  if (rows === 0) return undefined;
  if (fields.size === 0)
    throw unreadable(file, 'none of its records is a JSON object with a field', 'Fix it.');

  const outer = Object.keys(outline ?? {}).filter((field) => field !== path[0]);
  const lost =
    outer.length > 0 ? ` What stands beside them is not loaded: ${listSome(outer)}.` : '';
  return {
    fields: [...fields.values()],
    rows,
    parsing: path.length > 0 ? { records: path.join('.') } : undefined,
    notes: path.length > 0 ? [`Its rows are the records in ${path.join('.')}.${lost}`] : [],
  };
}

/** An object with one array of records is an envelope, unless it has an id and so is a record itself. */
function pathOfRecords(outline: Record<string, unknown>): readonly string[] {
  // A path cannot name a key that has a dot or a bracket in it.
  const inner = innerRecordsOf(outline).filter(({ path }) => !/[.[\]]/.test(path.join('')));
  const hasId = Object.keys(outline).some((field) => IDENTIFIER.test(field));
  const named = inner.filter(
    ({ path }) => ENVELOPES.test(path.at(-1) ?? '') && !(hasId && PARTS.test(path.join('.'))),
  );
  if (named.length === 1) return named[0]?.path ?? [];
  return inner.length === 1 && !hasId ? (inner[0]?.path ?? []) : [];
}

function addFields(
  file: LandedFile,
  record: Record<string, unknown>,
  fields: Map<string, Field>,
): void {
  for (const [name, value] of Object.entries(record)) {
    const key = looseName(name);
    const isNested = isRecord(value) || Array.isArray(value);
    if (isNested || !fields.has(key))
      fields.set(key, { name: fields.get(key)?.name ?? name, type: isNested ? 'json' : undefined });
  }
  if (fields.size <= MAX_COLUMNS) return;
  throw unreadable(
    file,
    `its records have more than ${MAX_COLUMNS} different fields`,
    'If its field names are data, such as ids, turn them into rows with parse.',
  );
}

function notObjects(file: LandedFile, first: unknown): Error {
  const kind = Array.isArray(first) ? 'arrays' : 'plain values';
  return unreadable(
    file,
    `its records are ${kind}, not objects, so they have no field names`,
    'Declare its columns yourself, and turn each record into an object with parse.',
  );
}
