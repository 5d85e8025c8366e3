import { styleText } from 'node:util';
import {
  formatBriefLogEntry,
  formatLogEntry,
  type Log,
  type LogEntry,
} from '../../pipeline/log.ts';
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

export interface OutputMode {
  readonly json?: boolean;
  readonly verbose?: boolean;
}

let mode: OutputMode = {};
let hasPrintedValue = false;
let commandFlags = '';

export function setOutputMode({ json, verbose }: OutputMode): void {
  mode = { json, verbose };
}

export function outputMode(): OutputMode {
  return mode;
}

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

export function formatProgress(entry: LogEntry): string {
  return mode.verbose ? formatLogEntry(entry) : formatBriefLogEntry(entry);
}

export const logToStderr: Log = (entry) => printError(formatProgress(entry));

/** With `--json`, prints this as the command's one value, unless it has printed one. */
export function printOwedJson(value: unknown): void {
  if (mode.json && !hasPrintedValue) printResult(mode, value, () => '');
}

/** Prints the value as JSON if that was asked for, and otherwise the text. */
export function printResult(options: { json?: boolean }, value: unknown, text: () => string): void {
  printData(options, withAimedMessages(value), () => aimed(text()));
}

/** As `printResult`, for users' data, which is never reworded. */
export function printData(options: { json?: boolean }, value: unknown, text: () => string): void {
  process.stdout.write(`${options.json ? JSON.stringify(value, null, 2) : text()}\n`);
  hasPrintedValue = true;
}
