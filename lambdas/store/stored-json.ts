import { PermanentError } from '../../pipeline/errors.ts';

/** The format of state files and ledger records. Raise it only together with a migration. */
const FORMAT_VERSION = 1;

export function toStoredJson(value: object): string {
  return JSON.stringify({ format: FORMAT_VERSION, ...value });
}

export function fromStoredJson<Value>(json: string, place: string): Value {
  const { format, ...value } = JSON.parse(json) as { format: number };
  if (format === FORMAT_VERSION) return value as Value;
  throw new PermanentError(
    `${place} has format ${format}, and this version of steplake reads ${FORMAT_VERSION}.`,
    { suggestion: 'Upgrade steplake.' },
  );
}
