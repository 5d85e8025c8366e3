import { truncate } from '../../../pipeline/error-record.ts';
import type { DeclaredColumn } from '../../../pipeline/plan.ts';
import { looseName, MAX_COLUMNS } from '../../../pipeline/schema/columns.ts';
import { listSome } from '../../../pipeline/text.ts';
import { bestHeader, type Header, headerCandidates, MAX_LINES_ABOVE_HEADER } from './csv-header.ts';
import { type LandedFile, unreadable } from './landed-file.ts';

/** Finds the line of a CSV file that names most of the declared columns. */
export class HeaderFinder {
  /** Thousands of small files may share a header, and searching for it takes longer than reading one. */
  private known?: { readonly text: string; readonly header: Header };

  constructor(private readonly columns: readonly DeclaredColumn[]) {}

  /** `top` is the beginning of the file's text. */
  find(file: LandedFile, top: string): Header {
    const { known } = this;
    return known && top.startsWith(known.text) ? known.header : this.search(file, top);
  }

  private search(file: LandedFile, top: string): Header {
    const declared = this.columns.map(({ name, path = name }) => path);
    const wanted = new Set(declared.map(looseName));
    const matches = ({ fields }: Header): number =>
      new Set(fields.map(looseName).filter((name) => wanted.has(name))).size;
    const best = bestHeader(headerCandidates(top), matches, wanted.size);

    if (!best || best.score * 2 < wanted.size) {
      const first = JSON.stringify(truncate(top.trimStart().split('\n', 1)[0] ?? '', 200));
      throw unreadable(
        file,
        `none of its first ${MAX_LINES_ABOVE_HEADER} lines is a header with the columns ${listSome(declared, 20)}; it begins ${first}`,
        top.includes('\0')
          ? "If it is text, set encoding, such as 'utf-16le'."
          : "Give it that header, or mend the entity's columns or format.",
      );
    }
    const { fields } = best.header;
    if (fields.length > MAX_COLUMNS) {
      throw unreadable(
        file,
        `it has ${fields.length} columns, and the limit is ${MAX_COLUMNS}`,
        'Split it.',
      );
    }
    const names = fields.map(looseName);
    const twice = fields.find((field, index) => field && names.indexOf(looseName(field)) < index);
    if (twice) throw unreadable(file, `its header has ${twice} twice`, 'Rename or remove one.');
    // A header can be reused only if no later line could beat it, and no later text could extend it.
    const text = top.slice(0, best.header.end);
    if (
      best.score === wanted.size &&
      text.endsWith('\n') &&
      !/"/.test(text.replace(/"[^"]*"/g, ''))
    )
      this.known = { text, header: best.header };
    return best.header;
  }
}
