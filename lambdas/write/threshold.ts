import { truncate } from '../../pipeline/error-record.ts';
import { QualityThresholdError } from '../../pipeline/errors.ts';
import { SOURCE_FILE } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import { type SensitiveColumns, shownRow } from '../../pipeline/sensitive.ts';
import { count, formatCount, percent, shellWord } from '../../pipeline/text.ts';
import type { Evidence } from './evidence.ts';

export interface Tally {
  readonly rowsRead: number;
  readonly rowsFailed: number;
}

export function meetsThreshold({ rowsRead, rowsFailed }: Tally, threshold: number): boolean {
  // In whole numbers, so that 999 of 1,000 meets 99.9.
  return (rowsRead - rowsFailed) * 1e6 >= Math.round(threshold * 1e4) * rowsRead;
}

export function without(whole: Tally, part: Tally): Tally {
  return {
    rowsRead: whole.rowsRead - part.rowsRead,
    rowsFailed: whole.rowsFailed - part.rowsFailed,
  };
}

/** The message is all that someone woken at night has, so it holds the evidence and the ways out. */
export async function thresholdError(
  entity: EntityPlan,
  evidence: Evidence,
  tally: Tally,
  withheld: SensitiveColumns | undefined,
): Promise<QualityThresholdError> {
  const passed = tally.rowsRead - tally.rowsFailed;
  const lines = [
    `${percent(passed, tally.rowsRead)}% of rows passed (${formatCount(passed)} of ${formatCount(tally.rowsRead)}), below the threshold of ${entity.threshold}%. The step published nothing and consumed nothing.`,
    'Worst rules:',
  ];
  for (const { reason, rows } of await evidence.reasons()) {
    lines.push(
      `  ${reason}: ${count(rows, 'row')}, such as`,
      ...(await evidence.samples(reason)).map((row) => showSample(shownRow(withheld, row))),
    );
  }
  const files = await evidence.files();
  if (files.length > 0) {
    lines.push(
      'Worst files:',
      ...files.map(
        (f) => `  ${f.file}: ${formatCount(f.failed)} of ${count(f.rows, 'row')} failed`,
      ),
    );
  }

  const worstFile = entity.source.kind === 'files' ? files[0]?.file : undefined;
  const waysOut = [
    `To go on, fix the ${worstFile ? 'file' : 'data'} or the rule and run again,`,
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

function showSample(raw: Record<string, unknown>): string {
  const shown = Object.entries(raw).filter(
    ([name, value]) => value !== null && !name.startsWith('__') && name !== SOURCE_FILE,
  );
  return `    ${truncate(JSON.stringify(Object.fromEntries(shown)), 300)}`;
}
