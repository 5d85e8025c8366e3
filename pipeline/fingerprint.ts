import { createHash } from 'node:crypto';

/** A short hash of plain data. It is stored, so what goes in must keep its shape between releases. */
export function fingerprint(value: unknown, length: number = 20): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, length);
}
