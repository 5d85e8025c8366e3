import { parse } from 'csv-parse/sync';

export interface Header {
  readonly separator: string;
  /** Its cells, less any empty ones at the end. */
  readonly fields: readonly string[];
  /** Whether each separator has a space beside it, so that spaces around values are layout too. */
  readonly padded: boolean;
  /** Where in the text it begins and ends. */
  readonly start: number;
  readonly end: number;
}

const SEPARATORS = [',', ';', '\t', '|'];
export const MAX_LINES_ABOVE_HEADER = 100;

/** Each way to read one of the first lines as a header, from the top down. */
export function* headerCandidates(text: string): Iterable<Header> {
  const lines = text.matchAll(/^.*\S.*$/gm);
  for (let seen = 0; seen <= MAX_LINES_ABOVE_HEADER; seen++) {
    const line = lines.next().value;
    if (!line) return;
    const record = recordAt(text, line.index);
    for (const separator of SEPARATORS) {
      const fields = splitRecord(record, separator);
      const cells = record.trim().split(separator);
      const padded =
        cells.length > 1 &&
        cells.slice(1).every((cell, index) => cell.startsWith(' ') || cells[index]?.endsWith(' '));
      if (fields.length > 0)
        yield { separator, fields, padded, start: line.index, end: line.index + record.length };
    }
  }
}

/** The best of the candidates, or the first that has the perfect score. */
export function bestHeader(
  candidates: Iterable<Header>,
  score: (header: Header) => number,
  perfect: number = Infinity,
): { header: Header; score: number } | undefined {
  let best: { header: Header; score: number } | undefined;
  for (const header of candidates) {
    const points = score(header);
    if (!best || points > best.score) best = { header, score: points };
    if (points >= perfect) break;
  }
  return best;
}

// A spreadsheet's wrapped heading has a line break inside its quotes.
function recordAt(text: string, start: number): string {
  const record = /(?:[^"\n]+|"[^"]*"|")*\n?/y;
  record.lastIndex = start;
  return record.exec(text)?.[0] ?? '';
}

function splitRecord(record: string, delimiter: string): string[] {
  const options = {
    delimiter,
    relax_quotes: true,
    ltrim: delimiter !== '\t',
    skip_records_with_error: true,
  };
  const records: string[][] = parse(record, { ...options, relax_column_count: true });
  const fields = records.length === 1 ? (records[0] as string[]).map((field) => field.trim()) : [];
  return fields.slice(0, fields.findLastIndex(Boolean) + 1);
}
