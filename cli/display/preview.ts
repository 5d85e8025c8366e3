import type { Row } from '../../pipeline/definition.ts';
import type { Preview } from '../../pipeline/preview-report.ts';
import { count, formatCount } from '../../pipeline/text.ts';
import { printable } from './printable.ts';
import { formatRows, indented } from './rows.ts';

export function formatPreview(preview: Preview): string {
  const { columns, rows, rowCount } = preview;
  const types: Row = Object.fromEntries(columns.map(({ name, type }) => [name, type]));
  const table = formatRows(
    columns.map(({ name }) => name),
    [types, ...rows],
  );
  const shown = rows.length < rowCount ? `${formatCount(rows.length)} of ` : '';
  return [`${table}\n(${shown}${count(rowCount, 'row')})`, ...formatPreviewFindings(preview)].join(
    '\n\n',
  );
}

/** A paragraph each for a short pull, the quarantine and a refusal, where there is one. */
export function formatPreviewFindings({
  pullStoppedAfter,
  quarantine,
  refusal,
}: Preview): string[] {
  return [
    ...(pullStoppedAfter === undefined ? [] : [formatShortPull(pullStoppedAfter)]),
    ...(quarantine.rowCount > 0 ? [formatQuarantine(quarantine)] : []),
    ...(refusal ? [formatRefusal(refusal)] : []),
  ];
}

function formatShortPull(rows: number): string {
  return `The extractor was stopped after ${count(rows, 'row')}, so the threshold and the table rules were not judged. With --exit-code it is read to its end.`;
}

export function formatRefusal(refusal: string): string {
  return `A run would refuse to publish it, and say:\n${indented(printable(refusal))}`;
}

function formatQuarantine({ rowCount, reasons, samples }: Preview['quarantine']): string {
  const why = reasons.map(({ reason, rows }) => `${reason} (${formatCount(rows)})`).join(', ');
  const filled = Object.keys(samples[0] ?? {}).filter(
    (name) => !name.startsWith('_') || samples.some((row) => row[name] !== null),
  );
  return `${count(rowCount, 'row')} would be quarantined: ${printable(why)}\n${indented(formatRows(filled, samples))}`;
}
