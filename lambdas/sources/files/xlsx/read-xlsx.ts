import { rm } from 'node:fs/promises';
import { truncate } from '../../../../pipeline/error-record.ts';
import { count, listSome } from '../../../../pipeline/text.ts';
import { RecordMapper } from '../../text/record-mapper.ts';
import { settleFields } from '../../text/scanned-files.ts';
import type { TextRows } from '../../text/text-rows.ts';
import type { FileReader, ReaderContext } from '../file-reader.ts';
import { HeaderJudge, MAX_LINES_ABOVE_HEADER, nameOfPosition } from '../header-names.ts';
import { localCopy, unreadable } from '../landed-file.ts';
import { withArchive } from '../zip-archive.ts';
import { type Cell, CellNumber } from './cell-values.ts';
import { type SheetRow, sheetRows, textsOf } from './sheet-rows.ts';
import { openWorkbook, type Sheet, type Workbook } from './workbook.ts';

interface SheetHeader {
  readonly line: number;
  readonly headings: readonly string[];
  readonly fields: readonly string[];
}

const UNCALCULATED = 'its formula has no stored value; open the workbook in Excel, and save it';

export function xlsxReader(context: ReaderContext): FileReader {
  return {
    async fetch(file) {
      const path = await localCopy(file, context.rows.workspace);
      if (!path) return async () => {};
      return async () => {
        await withArchive(file, { path, what: 'workbook' }, async (members) => {
          const workbook = await openWorkbook(file.key, members);
          const sheet = await chooseSheet(workbook, context);
          if (sheet) await readSheet(workbook, sheet, context);
        }).finally(() => rm(path));
      };
    },
  };
}

/** The visible sheets that have anything in them. */
export async function filledSheets(workbook: Workbook): Promise<Sheet[]> {
  const filled: Sheet[] = [];
  for (const sheet of workbook.sheets.filter(({ isVisible }) => isVisible))
    if ((await firstRows(workbook, sheet, 1)).length > 0) filled.push(sheet);
  return filled;
}

export async function firstRows(
  workbook: Workbook,
  sheet: Sheet,
  most: number,
): Promise<SheetRow[]> {
  const rows: SheetRow[] = [];
  for await (const row of sheetRows(workbook, sheet)) if (rows.push(row) === most) break;
  return rows;
}

async function chooseSheet(
  workbook: Workbook,
  { plan, rows }: ReaderContext,
): Promise<Sheet | undefined> {
  const names = (sheets: readonly Sheet[]): string =>
    listSome(
      sheets.map(({ name }) => name),
      20,
    );
  const wanted = plan.parsing?.sheet;
  if (wanted === undefined) {
    const [first, ...others] = await filledSheets(workbook);
    if (first && others.length > 0)
      rows.warn(
        `Of ${workbook.key}, the sheet ${first.name} was read, and not ${names(others)}. To choose, set sheet.`,
      );
    return first;
  }
  // Excel itself tells no two names apart by their case.
  const fold = (name: string): string => name.normalize().toLowerCase();
  const sheet = workbook.sheets.find(({ name }) => fold(name) === fold(wanted));
  if (sheet) return sheet;
  throw unreadable(
    workbook,
    `it has no sheet ${wanted}, only ${names(workbook.sheets)}`,
    'Fix sheet.',
  );
}

async function readSheet(workbook: Workbook, sheet: Sheet, context: ReaderContext): Promise<void> {
  const { rows } = context;
  const { key } = workbook;
  const top = await firstRows(workbook, sheet, MAX_LINES_ABOVE_HEADER + 1);
  if (top.length === 0) return;
  const { line, headings, fields } = headerOf(workbook, sheet, top, context);
  const found = new Set(fields.flatMap((field) => rows.columnsFor(field)));
  // With typed new columns, the mapper adds each when it meets a value.
  const extra = fields.filter(
    (field) => field && rows.columnsFor(field).length === 0 && !rows.takesTypeFrom(field),
  );
  settleFields(
    rows,
    [key],
    { extra },
    rows.expected.filter((column) => !found.has(column)),
  );

  const mapper = new RecordMapper(rows, key, key);
  const fieldAt = (position: number): string => fields[position] || nameOfPosition(position);
  const isHeader = (row: SheetRow): boolean =>
    headings.length > 1 &&
    row.cells.length === headings.length &&
    textsOf(row).every((text, at) => text === headings[at]);
  for await (const row of sheetRows(workbook, sheet)) {
    if (row.line <= line || isHeader(row)) continue;
    const unknown = row.uncalculated
      .map(fieldAt)
      .find((field) => rows.columnsFor(field).length > 0);
    if (unknown) {
      rows.spool.reject(`${unknown}: ${UNCALCULATED}`, JSON.stringify(textsOf(row)), {
        file: key,
        line: row.line,
      });
      continue;
    }
    const entries = Array.from(
      { length: Math.max(fields.length, row.cells.length) },
      (_, position) => {
        const [field, cell] = [fieldAt(position), row.cells[position]];
        const isSpare = !fields[position] && String(cell ?? '').trim() === '';
        return [field, isSpare ? undefined : valueFor(field, cell, rows)];
      },
    );
    mapper.add(Object.fromEntries(entries), { line: row.line });
  }
}

function headerOf(
  workbook: Workbook,
  sheet: Sheet,
  top: readonly SheetRow[],
  context: ReaderContext,
): SheetHeader {
  const { plan, rows, info } = context;
  const judge = new HeaderJudge(workbook, rows);
  if (plan.parsing?.header === false) {
    // Empty cells at the end of a row are not stored, so a sheet is never too narrow.
    const fields = judge.fieldsByPosition(
      Math.max(judge.wanted.length, ...top.map(({ cells }) => cells.length)),
    );
    return { line: 0, headings: fields, fields };
  }
  const candidates = top.map((row) => ({ line: row.line, headings: textsOf(row) }));
  const best = judge.best(candidates)?.row;
  if (!best) {
    const others = workbook.sheets.filter((other) => other !== sheet).map(({ name }) => name);
    throw judge.notFound(
      `the first ${MAX_LINES_ABOVE_HEADER} rows of its sheet ${sheet.name}`,
      truncate(candidates[0]?.headings.join() ?? '', 200),
      others.length > 0
        ? `Fix the entity's columns, or set sheet to one of ${listSome(others, 20)}.`
        : undefined,
    );
  }
  const titles = candidates.indexOf(best);
  if (titles > 0) info(`passed over ${count(titles, 'row')} above the header of ${workbook.key}`);
  // Empty cells at the end of the header are not stored either, and columns may be declared for them.
  const width = Math.max(...top.map(({ cells }) => cells.length));
  const padded = Array.from({ length: width }, (_, position) => best.headings[position] ?? '');
  return { ...best, fields: judge.fieldsOf(padded) };
}

function valueFor(field: string, cell: Cell, rows: TextRows): unknown {
  if (cell instanceof CellNumber)
    return rows.columnsFor(field)[0]?.type === 'double' ? cell.exact : cell.shown;
  return cell ?? null;
}
