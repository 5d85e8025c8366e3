import stringWidth from 'string-width';
import { printable } from './printable.ts';

export interface TableColumn<Item> {
  readonly title: string;
  readonly cell: (item: Item) => string;
  readonly right?: boolean;
  /** Colours a cell after it has been measured. */
  readonly paint?: (text: string, item: Item) => string;
}

export function formatTable<Item>(
  columns: readonly TableColumn<Item>[],
  items: readonly Item[],
): string {
  const oneLine = (text: string): string =>
    printable(text).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
  const laidOut = columns.map(({ title, cell, right, paint = (text) => text }) => {
    const texts = [title, ...items.map(cell)].map(oneLine);
    const width = texts.reduce((widest, text) => Math.max(widest, stringWidth(text)), 0);
    return texts.map((text, row) => {
      const padding = ' '.repeat(width - stringWidth(text));
      const shown = row === 0 ? text : paint(text, items[row - 1] as Item);
      return right ? padding + shown : shown + padding;
    });
  });
  const lines = Array.from({ length: items.length + 1 }, (_, row) =>
    laidOut.map((cells) => cells[row]).join('  '),
  );
  return lines.map((line) => line.trimEnd()).join('\n');
}
