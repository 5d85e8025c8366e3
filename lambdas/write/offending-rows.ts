// Table rules and checks are both queries for rows that should not exist.

import { truncate } from '../../pipeline/error-record.ts';
import { isSensitive, type SensitiveColumns, shownRow } from '../../pipeline/sensitive.ts';
import type { Workspace } from '../sql/workspace.ts';

const SAMPLE_ROWS = 3;
const SAMPLE_LENGTH = 600;

/**
 * The sample is sorted, so that the same rows always give the same message. `findSensitive` is asked
 * only if there is a sample, and the workspace withholds anything.
 */
export async function findOffending(
  workspace: Workspace,
  sql: string,
  findSensitive: () => Promise<SensitiveColumns>,
): Promise<{ rows: number; sample: readonly object[] }> {
  const offending = await workspace.table('offending', sql);
  const rows = await workspace.db.count(offending);
  if (rows === 0) return { rows, sample: [] };
  const sample = await workspace.db.rows(`from ${offending} order by all limit ${SAMPLE_ROWS}`);
  if (!workspace.withheld) return { rows, sample };

  // The table has renamed any columns that share a name, so each is told by its position.
  const [sensitive, columns] = [await findSensitive(), await workspace.db.columnsOf(sql)];
  const names = (await workspace.db.columnsOf(`from ${offending}`)).map(({ name }) => name);
  const withheld = names.filter((_, at) => isSensitive(sensitive, columns[at]?.name ?? ''));
  const inSample = { columns: withheld.map((name) => name.toLowerCase()).sort() };
  return { rows, sample: sample.map((row) => shownRow(inSample, row)) };
}

export function showSample(sample: readonly object[]): string {
  return truncate(sample.map((row) => JSON.stringify(row)).join(', '), SAMPLE_LENGTH);
}
