import { styleText } from 'node:util';
import { formatLogEntry, type Log } from '../../pipeline/log.ts';
import { aimCommands, aimMessages } from '../../pipeline/suggested-commands.ts';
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

let commandFlags = '';

/** From here on, each command that the output suggests carries these flags. */
export function aimOutput(flags: string): void {
  commandFlags = flags;
}

/** For a result that holds both messages and rows, before it goes to `printData`. */
export function withAimedMessages<Report>(report: Report): Report {
  return aimMessages(report, commandFlags);
}

export function aimed(text: string): string {
  return aimCommands(text, commandFlags);
}

export function printError(text: string): void {
  process.stderr.write(`${printable(aimed(text)).trimEnd()}\n`);
}

export const logToStderr: Log = (entry) => printError(formatLogEntry(entry));

/** Prints the value as JSON if that was asked for, and otherwise the text. */
export function printResult(options: { json?: boolean }, value: unknown, text: () => string): void {
  printData(options, withAimedMessages(value), () => aimed(text()));
}

/** As `printResult`, for users' data, which is never reworded. */
export function printData(options: { json?: boolean }, value: unknown, text: () => string): void {
  process.stdout.write(`${options.json ? JSON.stringify(value, null, 2) : text()}\n`);
}
