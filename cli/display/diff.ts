import type { Row } from '../../pipeline/definition.ts';
import { truncate } from '../../pipeline/error-record.ts';
import type {
  ChangedRow,
  ColumnDiff,
  DiffReport,
  EntityDiff,
  TypedColumn,
} from '../../pipeline/preview-report.ts';
import { count, formatCount, percent } from '../../pipeline/text.ts';
import { formatRefusal } from './preview.ts';
import { printable } from './printable.ts';
import { indented } from './rows.ts';

const LONGEST_VALUE = 80;
const CONTEXT_LENGTH = 20;

export function formatDiff(report: DiffReport): string {
  return [
    ...report.entities.map((diff) =>
      [`${diff.entity}: ${verdictOf(diff)}`, ...detailsOf(diff).map(indented)].join('\n'),
    ),
    ...report.failures.map(
      ({ entity, message }) => `${entity}: not compared\n${indented(printable(message))}`,
    ),
    conclusionOf(report),
  ].join('\n\n');
}

export function conclusionOf({ entities, failures }: DiffReport): string {
  if (entities.length + failures.length === 0)
    return 'No entity is selected, so nothing was compared. By default, diff takes those whose definition has changed.';
  const differing = entities.filter(({ differs }) => differs).length;
  const compared = `${formatCount(differing)} of ${count(entities.length, 'entity', 'entities')} ${differing === 1 ? 'differs' : 'differ'}`;
  return failures.length > 0
    ? `${compared}, and ${formatCount(failures.length)} more could not be compared.`
    : `${compared}.`;
}

function verdictOf({
  definition,
  differs,
  added,
  removed,
  changed,
  unchanged,
}: EntityDiff): string {
  if (definition === 'new') return `a new table of ${count(added, 'row')}`;
  if (!differs) return `equal to a build from scratch (${count(unchanged, 'row')})`;
  return Object.entries({ added, removed, changed, unchanged })
    .map(([kind, rows]) => `${formatCount(rows)} ${kind}`)
    .join(', ');
}

/** All that is said of an entity below its counts. Its warnings have been logged. */
export function detailsOf(diff: EntityDiff): string[] {
  const { columns, values, samples, quarantined, refusal, notes } = diff;
  const section = (title: string, lines: readonly string[]): string[] =>
    lines.length > 0 ? [`${title}:\n${indented(lines.map(oneLine).join('\n'))}`] : [];
  const matched = diff.changed + diff.unchanged;
  return [
    ...matchingOf(diff),
    ...section('Columns', columns.map(formatColumnDiff)),
    ...section(
      'Changed values',
      values.map(({ column, changed }) => `${column}: ${formatShare(changed, matched)}`),
    ),
    ...section('Added', samples.added.map(formatRow)),
    ...section('Removed', samples.removed.map(formatRow)),
    ...section('Changed', samples.changed.map(formatChangedRow)),
    ...(quarantined.before === quarantined.after
      ? []
      : [
          `Quarantined rows: ${formatCount(quarantined.before)} → ${formatCount(quarantined.after)}`,
        ]),
    ...(refusal ? [formatRefusal(refusal)] : []),
    ...notes.map((note) => `Note: ${oneLine(note)}`),
  ];
}

function matchingOf({ key, added, removed, changed }: EntityDiff): string[] {
  if (changed === 0 && (added === 0 || removed === 0)) return [];
  if (key.length > 0) return [oneLine(`Rows are matched by ${key.join(', ')}.`)];
  return ['It has no key, so a changed row is one removed and one added. --key names one.'];
}

function formatColumnDiff({ before, after }: ColumnDiff): string {
  const show = ({ name, type }: TypedColumn): string => `${name} ${type}`;
  if (before && after) return `~ ${show(before)} → ${show(after)}`;
  return after ? `+ ${show(after)}` : `- ${show(before as TypedColumn)}`;
}

function formatShare(changed: number, matched: number): string {
  const share = percent(changed, matched) || '<0.01';
  return `${formatCount(changed)} of ${formatCount(matched)} (${share}%)`;
}

/** Values are shown as JSON, which tells null from "null", and shows a space at the end. */
function formatRow(row: Row): string {
  return Object.entries(row)
    .map(([name, value]) => `${name}: ${truncate(JSON.stringify(value), LONGEST_VALUE)}`)
    .join(', ');
}

function formatChangedRow(row: ChangedRow): string {
  const changes = Object.keys(row.after).map(
    (name) =>
      `${name}: ${formatChange(JSON.stringify(row.before[name]), JSON.stringify(row.after[name]))}`,
  );
  return `(${formatRow(row.key)}) ${changes.join(', ')}`;
}

/** Long values are cut around the place where they begin to differ. */
function formatChange(before: string, after: string): string {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const start = same > LONGEST_VALUE - CONTEXT_LENGTH ? same - CONTEXT_LENGTH : 0;
  const show = (text: string): string =>
    truncate(start > 0 ? `…${text.slice(start).toWellFormed()}` : text, LONGEST_VALUE);
  return `${show(before)} → ${show(after)}`;
}

function oneLine(text: string): string {
  return printable(text).replaceAll('\n', '\\n');
}
