// `init` learns types from the real readers and casts, and then proves them by loading its sample.

import type { ReadingPlan } from '../../lambdas/sources/files/file-reader.ts';
import type { LandedFile } from '../../lambdas/sources/files/landed-file.ts';
import { readFiles } from '../../lambdas/sources/files/read-files.ts';
import { TextRows } from '../../lambdas/sources/text/text-rows.ts';
import type { Workspace } from '../../lambdas/sql/workspace.ts';
import { PermanentError } from '../../pipeline/errors.ts';
import { ROW, SOURCE_FILE } from '../../pipeline/names.ts';
import type { Reading } from '../../pipeline/plan.ts';
import { identifier, literal } from '../../pipeline/sql.ts';
import { count, formatCount } from '../../pipeline/text.ts';
import { type Inferred, nameColumns } from './infer-columns.ts';
import { inferFromRows } from './infer-from-rows.ts';
import type { Field } from './table-shape.ts';

export interface Trial {
  readonly workspace: Workspace;
  readonly files: readonly LandedFile[];
  readonly plan: ReadingPlan;
  readonly fields: readonly Field[];
  /** How many data rows the files have, if they were counted. */
  readonly rows?: number;
}

export interface Proved extends Inferred {
  /** By name, a rule that holds back a row of totals. */
  readonly rules: Readonly<Record<string, string>>;
  readonly rowsRead: number;
  readonly rowsHeld: number;
  readonly notes: readonly string[];
}

interface Total {
  /** True of the rows of totals, in the text rows. */
  readonly where: string;
  readonly column: string;
  readonly labels: readonly string[];
}

const MAX_FOOTNOTES = 10;
const TOTAL = /^(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale|合計)( ?\(.*\))?:?$/i;

/** Throws if the files cannot be read, or if a data row would be missing from both table and quarantine. */
export async function proveColumns(trial: Trial): Promise<Proved> {
  const named = nameColumns(trial.fields);
  const asGiven = named.map((column, index) => ({
    ...column,
    type: trial.fields[index]?.type ?? ('string' as const),
  }));
  const text = await load(
    trial,
    { columns: [...asGiven, { name: ROW, type: 'bigint' }] },
    () => {},
  );
  const total = await findTotal(text);
  const inferred = await inferFromRows(
    trial.fields,
    text,
    `(from ${text.table} where __problem is null and not ${total?.where ?? 'false'})`,
  );

  const notes: string[] = [];
  const rows = await load(trial, { ...inferred.spelling, columns: inferred.columns }, (warning) =>
    notes.push(warning),
  );
  // A label in a column of numbers fails its cast, and needs no rule.
  const needsRule =
    total && inferred.columns.find(({ name }) => name === total.column)?.type === 'string';
  const rule = needsRule
    ? `coalesce(${identifier(total.column)} not in (${total.labels.map(literal).join(', ')}), true)`
    : undefined;
  const reason = `coalesce(__problems[1], if(${rule ?? 'true'}, null, 'a total'))`;
  const { rowsRead, rowsHeld, first } = await trial.workspace.db.row<{
    rowsRead: number;
    rowsHeld: number;
    first: string;
  }>(`
    select count(*) as "rowsRead", count(reason) as "rowsHeld", arg_min(reason || coalesce(', at line ' || line, ''), coalesce(line, 0)) as first
    from (select ${reason} as reason, __raw._line as line from ${rows.toBatch().relation})`);

  const names = trial.files.map(({ key }) => key).join(', ');
  if (trial.rows !== undefined && trial.rows !== rowsRead) {
    throw new PermanentError(
      `${names} has ${count(trial.rows, 'data row')}, but the columns that init found would read ${formatCount(rowsRead)}.`,
      {
        suggestion: 'Look at its header and its quotes, and declare its columns yourself.',
      },
    );
  }
  if (rowsHeld * 2 > rowsRead) {
    throw new PermanentError(
      `Of the ${count(rowsRead, 'row')} of ${names}, ${formatCount(rowsHeld)} cannot be read (${first}).`,
      {
        suggestion: 'Fix it, or declare its columns yourself.',
      },
    );
  }
  if (total)
    notes.push(
      `The row with ${JSON.stringify(total.labels[0])} looks like a total, so it goes to the quarantine.`,
    );
  if (rowsHeld > (total ? 1 : 0))
    notes.push(`${count(rowsHeld, 'row')} will go to the quarantine (${first}).`);
  return { ...inferred, rules: rule ? { not_a_total: rule } : {}, rowsRead, rowsHeld, notes };
}

async function load(
  { workspace, files, plan }: Trial,
  reading: Reading,
  warn: (message: string) => void,
): Promise<TextRows> {
  const rows = new TextRows(workspace, reading, 'fail', warn);
  const [error] = (await readFiles({ files, plan, rows, info: () => {} })).unreadable.values();
  if (error) throw error;
  return rows;
}

/** The last row with a number, if it is labelled as a total. Added to the others, it would double their sum. */
async function findTotal({ workspace, table, expected }: TextRows): Promise<Total | undefined> {
  const names = expected.map(({ name }) => identifier(name));
  // Notes may follow it.
  const last = await workspace.db.rows<{ cells: (string | null)[] }>(`
    select arg_max(__cells, __position) as cells
    from (select ${SOURCE_FILE}, [${names}] as __cells, ${ROW}::bigint as __position from ${table}
      qualify __position > greatest(1, max(__position) over (partition by ${SOURCE_FILE}) - ${MAX_FOOTNOTES + 1}))
    where len(list_filter(__cells, lambda cell: regexp_full_match(cell, '[^a-zA-Z]*\\d[^a-zA-Z]*'))) > 0
    group by ${SOURCE_FILE} order by ${SOURCE_FILE}`);
  const labelled = last
    .map(({ cells }) => ({ cells, index: cells.findIndex((cell) => cell?.trim()) }))
    .filter(({ cells, index }) => TOTAL.test(cells[index]?.trim() ?? ''));
  const index = labelled[0]?.index;
  const column = expected[index ?? -1]?.name;
  if (index === undefined || !column) return undefined;
  const labels = [
    ...new Set(
      labelled.filter((row) => row.index === index).map(({ cells }) => cells[index] as string),
    ),
  ];
  return {
    column,
    labels,
    where: `coalesce(${identifier(column)} in (${labels.map(literal)}), false)`,
  };
}
