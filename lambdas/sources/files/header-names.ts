// What CSV files and sheets share: finding the row that names the columns, and naming each position.

import type { UnreadableFileError } from '../../../pipeline/errors.ts';
import { looseName, MAX_COLUMNS } from '../../../pipeline/schema/columns.ts';
import { listSome } from '../../../pipeline/text.ts';
import type { TextRows } from '../text/text-rows.ts';
import { type LandedFile, unreadable, unreadableQuoting } from './landed-file.ts';

export const MAX_LINES_ABOVE_HEADER = 100;

export function nameOfPosition(index: number): string {
  return `column_${index + 1}`;
}

/** A blank heading is named for its position, and a heading's second use gets `_2`. */
export function namesOf(headings: readonly string[]): string[] {
  const taken = new Set(headings.map(looseName));
  const seen = new Set<string>();
  return headings.map((heading, index) => {
    const base = heading || nameOfPosition(index);
    let name = base;
    if (!heading || seen.has(looseName(heading)))
      for (let use = 2; taken.has(looseName(name)); use++) name = `${base}_${use}`;
    seen.add(looseName(heading));
    taken.add(looseName(name));
    return name;
  });
}

/** Judges rows as the header of one file. */
export class HeaderJudge {
  /** The headings that the file should have, less those that its folders give. */
  readonly wanted: readonly string[];
  private readonly loose: ReadonlySet<string>;

  constructor(
    private readonly file: Pick<LandedFile, 'key'>,
    private readonly rows: TextRows,
  ) {
    const inFolders = rows.inFolders(file.key);
    const own = rows.expected.filter(({ name }) => !inFolders.has(name));
    this.wanted = (own.length > 0 ? own : rows.expected).map(({ name, path = name }) => path);
    this.loose = new Set(this.wanted.map(looseName));
  }

  /** The row that names the most columns, if it names at least half. No later row can beat a perfect one. */
  best<Row extends { readonly headings: readonly string[] }>(
    candidates: Iterable<Row>,
  ): { row: Row; isPerfect: boolean } | undefined {
    let [best, most]: [Row | undefined, number] = [undefined, 0];
    for (const row of candidates) {
      const score = this.scoreOf(row.headings);
      if (score > most) [best, most] = [row, score];
      if (most === this.loose.size) break;
    }
    if (!best || most * 2 < this.loose.size) return undefined;
    return { row: best, isPerfect: most === this.loose.size };
  }

  /** The field at each position. A blank heading that no column reads stays blank, or goes if it is last. */
  fieldsOf(headings: readonly string[]): string[] {
    const names = namesOf(headings);
    const isRead = (index: number): boolean =>
      this.rows.mappingsOf(names[index] as string).length > 0;
    const twice = headings.findIndex(
      (heading, index) => heading && heading !== names[index] && !isRead(index),
    );
    if (twice >= 0) {
      throw unreadable(
        this.file,
        `its header has ${headings[twice]} twice`,
        `Rename or remove one, or declare the second as ${names[twice]}.`,
      );
    }
    const fields = names.map((name, index) => (headings[index] || isRead(index) ? name : ''));
    return this.withinLimit(fields.slice(0, fields.findLastIndex(Boolean) + 1));
  }

  /** With `header: false`. A file that is wide enough has its own values for its folders' columns. */
  fieldsByPosition(width: number): string[] {
    const all = this.rows.expected.map(({ name, path = name }) => path);
    const declared = width >= all.length ? all : this.wanted;
    return this.withinLimit(
      Array.from({ length: width }, (_, index) => declared[index] ?? nameOfPosition(index)),
    );
  }

  /** `lines` says what was searched, and `first` how that begins. */
  notFound(lines: string, first: string, hint?: string): UnreadableFileError {
    return unreadableQuoting(
      this.file,
      JSON.stringify(first),
      (quote) =>
        `none of ${lines} is a header with the columns ${listSome(this.wanted, 20)}; it begins ${quote}`,
      hint ?? "Give it that header, fix the entity's columns, or set header: false if it has none.",
    );
  }

  private scoreOf(headings: readonly string[]): number {
    // Blank headings alone would match in any title or empty row.
    if (!headings.some((heading) => this.loose.has(looseName(heading)))) return 0;
    return namesOf(headings).filter((name) => this.loose.has(looseName(name))).length;
  }

  private withinLimit(fields: string[]): string[] {
    if (fields.length <= MAX_COLUMNS) return fields;
    const cause = `it has ${fields.length} columns, and the limit is ${MAX_COLUMNS}`;
    throw unreadable(this.file, cause, 'Split it.');
  }
}
