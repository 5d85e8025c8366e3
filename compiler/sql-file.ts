import { readFile } from 'node:fs/promises';
import { relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { messageOf } from '../pipeline/error-record.ts';

export interface SqlText {
  readonly sql: string;
  /** Relative to the pipeline file, for messages. */
  readonly file?: string;
}

const REMEDIES: Readonly<Record<string, string>> = {
  ENOENT:
    "does not exist; give a path from the pipeline file's folder, or new URL('./x.sql', import.meta.url)",
  ERR_ENCODING_INVALID_ENCODED_DATA: 'is not UTF-8; save it as that',
};

/** Reads a query at compile time. It then travels in the Plan, so no Lambda needs the file. */
export async function readSqlFile(
  location: string | URL,
  folder: string,
): Promise<SqlText | { problem: string }> {
  const path = location instanceof URL ? fileURLToPath(location) : resolve(folder, location);
  const file = relative(folder, path).replaceAll(sep, '/');
  try {
    const text = new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
    // A checkout on Windows must give the same definition.
    return { sql: text.replaceAll('\r\n', '\n'), file };
  } catch (error) {
    const remedy = REMEDIES[(error as NodeJS.ErrnoException).code ?? ''];
    return { problem: `names ${file}, which ${remedy ?? `cannot be read: ${messageOf(error)}`}` };
  }
}
