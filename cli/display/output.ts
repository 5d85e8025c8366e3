import { styleText } from 'node:util';
import { printable } from './printable.ts';

type Style = Parameters<typeof styleText>[0];

export function paint(
  style: Style,
  text: string,
  stream: NodeJS.WriteStream = process.stdout,
): string {
  return stream.isTTY && stream.hasColors()
    ? styleText(style, text, { validateStream: false })
    : text;
}

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

export function printError(text: string): void {
  process.stderr.write(`${printable(text).trimEnd()}\n`);
}

/** Prints the value as JSON if that was asked for, and otherwise the text. */
export function printResult(options: { json?: boolean }, value: unknown, text: () => string): void {
  print(options.json ? JSON.stringify(value, null, 2) : text());
}
