import { PermanentError } from '../../pipeline/errors.ts';

/**
 * The format of all stored JSON but tables' states. Pipelines that hand off to each other read each
 * other's ledger records, and are upgraded one at a time, so ledger records must stay in it.
 */
const RECORD_FORMAT = 1;

export function toStoredJson(value: object, format: number = RECORD_FORMAT): string {
  return JSON.stringify({ format, ...value });
}

/** Reads any format up to `newest`, and refuses a later one. */
export function fromStoredJson<Value>(
  json: string,
  place: string,
  newest: number = RECORD_FORMAT,
): Value {
  const { format, ...value } = JSON.parse(json) as { format: number };
  if (format >= 1 && format <= newest) return value as Value;
  throw new PermanentError(
    `${place} has format ${format}, and this version of steplake reads ${newest}.`,
    { suggestion: 'Upgrade steplake.' },
  );
}
