import { truncate } from '../../pipeline/error-record.ts';
import { QualityThresholdError } from '../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { literal } from '../../pipeline/sql.ts';
import { count, percent, shellWord } from '../../pipeline/text.ts';
import type { Database } from '../duckdb/database.ts';
import { findColumn } from '../duckdb/types.ts';
import type { Checked } from './rules.ts';

export interface Tally {
  readonly rowsRead: number;
  readonly rowsFailed: number;
}

const WORST_SHOWN = 5;
const SAMPLES_SHOWN = 2;

export function meetsThreshold({ rowsRead, rowsFailed }: Tally, threshold: number): boolean {
  // In whole numbers, so that 999 of 1,000 meets 99.9.
  return (rowsRead - rowsFailed) * 1e6 >= Math.round(threshold * 1e4) * rowsRead;
}

export function worstReasons(
  db: Database,
  checked: Checked,
): Promise<{ reason: string; rows: number }[]> {
  return db.rows(`
    select reason, count(*) as rows from (select unnest(__reasons) as reason from ${checked.table})
    group by reason order by rows desc, reason limit ${WORST_SHOWN}`);
}

/** The message is all that someone woken at night has, so it holds the evidence and the ways out. */
export async function thresholdError(
  db: Database,
  entity: EntityPlan,
  checked: Checked,
  tally: Tally,
): Promise<QualityThresholdError> {
  const passed = tally.rowsRead - tally.rowsFailed;
  const lines = [
    `${percent(passed, tally.rowsRead)}% of rows passed (${passed} of ${tally.rowsRead}), below the threshold of ${entity.threshold}%. The step published nothing and consumed nothing.`,
    'Worst rules:',
  ];
  for (const { reason, rows } of await worstReasons(db, checked)) {
    lines.push(
      `  ${reason}: ${count(rows, 'row')}, such as`,
      ...(await samples(db, checked, reason)),
    );
  }
  const files = await worstFiles(db, checked);
  if (files.length > 0) {
    lines.push(
      'Worst files:',
      ...files.map((f) => `  ${f.file}: ${f.failed} of ${count(f.rows, 'row')} failed`),
    );
  }

  const worstFile = entity.source.kind === 'files' ? files[0]?.file : undefined;
  const waysOut = [
    `Ways out: mend the ${worstFile ? 'file' : 'data'} or the rule and run again,`,
    ...(worstFile
      ? [`  or leave the file out: steplake skip ${entity.key} ${shellWord(worstFile)}`]
      : []),
    `  or publish the passing rows: steplake run --accept-below-threshold ${entity.key}`,
  ];
  return new QualityThresholdError(lines.join('\n'), {
    suggestion: waysOut.join('\n'),
    context: { refused: tally },
  });
}

async function samples(db: Database, checked: Checked, reason: string): Promise<string[]> {
  const rows = await db.rows<{ raw: Record<string, unknown> }>(`
    select __raw as raw from ${checked.table}
    where list_contains(__reasons, ${literal(reason)}) limit ${SAMPLES_SHOWN}`);
  return rows.map(({ raw }) => {
    const shown = Object.entries(raw).filter(
      ([name, value]) => value !== null && !name.startsWith('__') && name !== SOURCE_FILE,
    );
    return `    ${truncate(JSON.stringify(Object.fromEntries(shown)), 300)}`;
  });
}

async function worstFiles(
  db: Database,
  checked: Checked,
): Promise<{ file: string; failed: number; rows: number }[]> {
  if (!findColumn(checked.columns, SOURCE_FILE)) return [];
  return db.rows(`
    select ${SOURCE_FILE} as file, count(__reasons) as failed, count(*) as rows from ${checked.table}
    where ${SOURCE_FILE} is not null group by 1 having count(__reasons) > 0
    order by 2 desc, 1 limit ${WORST_SHOWN}`);
}
