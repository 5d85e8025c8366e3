// Puts recomputed rows in the place of the stored ones, and shows the guards the whole result as it
// would then be. So a refresh passes and fails as a whole recompute does.

import { identifier } from '../../../pipeline/sql.ts';
import { NO_ROWS } from '../../../pipeline/summary.ts';
import type { Column } from '../../lake/delta-actions.ts';
import type { RefreshState } from '../../lake/table-state.ts';
import type { ReadFacts } from '../../sources/source.ts';
import { alreadyTyped } from '../../sql/batch.ts';
import { findColumn, toSqlType } from '../../sql/types.ts';
import type { Replaced } from '../../write/modes/write-mode.ts';
import type { BatchWriter } from '../../write/publish-rows.ts';
import { quarantineOf } from '../../write/quarantine.ts';
import { type CheckedBatch, checkRows, type RuleTally } from '../../write/rules.ts';
import type { Base } from '../../write/starting-content.ts';
import { rowFiles } from '../../write/stored-files.ts';
import { type BatchToWrite, inDuckDb } from '../../write/write-batch.ts';
import { targetOf, type WriteContext } from '../../write/write-context.ts';
import { evidenceInQuarantine } from './stored-evidence.ts';
import { filtersFor, isAmong } from './values.ts';
import type { Recomputed } from './way.ts';

export interface ResultPart {
  readonly base: Base;
  /** Whether the base is the table that readers see. */
  readonly buildsOnTable: boolean;
  readonly rows: BatchToWrite & Pick<ReadFacts, 'corrected'>;
  readonly slices: Recomputed['slices'];
  /** The state that follows, less what only the rules can say. */
  readonly state: Omit<RefreshState, 'breaches'>;
}

export function writeResult(context: WriteContext, part: ResultPart): BatchWriter {
  const { workspace, table } = context;
  const { base, buildsOnTable, rows, slices, state } = part;
  const replaces = { ...replacedBy(part), keepsEqualRows: buildsOnTable };
  const isLast = state.filesDone === undefined;

  return async (guards) => {
    let checked: CheckedBatch | undefined;
    const written = await inDuckDb(
      context,
      base,
      { ...rows, restates: !slices },
      {
        replaces,
        async clear(content) {
          const held = quarantineOf(workspace, table.store, content);
          const isTouched = slices && slices !== 'none' && held.files.length > 0;
          const kept = isTouched ? await held.edit({ removeWhere: replaces.condition }) : held;
          return { ...content, quarantine: kept.files, refresh: { ...state, breaches: [] } };
        },
        async select(judged) {
          checked = judged;
          return judged;
        },
      },
    )(guards);
    if (!written || !checked) return undefined;

    const breaches = await breachesAfter(context, part, replaces, checked);
    const content = { ...written.content, refresh: { ...state, breaches } };
    if (!isLast) return { ...written, content, counts: NO_ROWS, empty: undefined };

    const rowsWritten = await rowFiles(targetOf(context, content)).count();
    const rowsQuarantined = await quarantineOf(workspace, table.store, content).count();
    const rowsRead = rowsWritten + rowsQuarantined;
    const evidence = evidenceInQuarantine(context, content);
    await guards.judgeRows({ rowsRead, rowsFailed: rowsQuarantined, breaches }, evidence);
    const counts = { ...NO_ROWS, rowsRead, rowsWritten, rowsQuarantined };
    // A correction must reach the dependants even if no row left, or an append takes the result twice.
    const removedRows = written.removedRows || Boolean(rows.corrected);
    return { ...written, content, counts, removedRows, buildsOnTable, empty: undefined };
  };
}

/** The quarantine holds text, which gives back each type that a slice can have. So one condition serves both. */
function replacedBy({ slices, rows, state }: ResultPart): Omit<Replaced, 'keepsEqualRows'> {
  if (!slices) return { condition: 'true', where: [] };
  if (slices === 'none') return { condition: 'false', where: [{ any: [] }] };
  const { name, type, sqlType } = findColumn(rows.batch.columns, state.slice ?? '') as Column;
  const value = `stored.${identifier(name)}::${sqlType ?? toSqlType(type)}`;
  const where = sqlType ? [] : filtersFor(slices, { column: name });
  return { condition: isAmong(value, slices), where };
}

/** Takes the breaches of the replaced rows from the count, and adds those of the new ones. */
async function breachesAfter(
  context: WriteContext,
  { base: { content }, slices, rows }: ResultPart,
  { condition, where }: Replaced,
  checked: CheckedBatch,
): Promise<RuleTally['breaches']> {
  const before = (slices && content?.refresh?.breaches) || [];
  if (!content || before.length === 0) return checked.breaches;

  const { workspace, entity } = context;
  const stored = await rowFiles(targetOf(context, content)).scan({ where });
  const replaced = `(from ${stored} as stored where ${condition})`;
  const gone = await checkRows(workspace, entity, alreadyTyped(replaced, rows.batch.columns));
  const countIn = (breaches: RuleTally['breaches'], name: string): number =>
    breaches.find(({ rule }) => rule === name)?.rows ?? 0;
  return entity.rules
    .map(({ name }) => ({
      rule: name,
      rows: countIn(before, name) - countIn(gone.breaches, name) + countIn(checked.breaches, name),
    }))
    .filter((breach) => breach.rows > 0);
}
