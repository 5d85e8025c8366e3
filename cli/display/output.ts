import { styleText } from 'node:util';
import { formatLogEntry, type Log } from '../../pipeline/log.ts';
import { aimCommands, aimMessages } from '../../pipeline/suggested-commands.ts';

type Style = Parameters<typeof styleText>[0];

/** Keeps a value from a file or an API from moving the cursor or retitling the terminal. */
export function printable(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]/gu,
    (control) => `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
}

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

export function formatSeconds(seconds: number): string {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60
    ? `${minutes} min ${whole % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** A time in UTC, to the second. */
export function formatTime(instant: string): string {
  return instant.slice(0, 19).replace('T', ' ');
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  let [amount, unit] = [bytes / 1000, 'kB'];
  for (const larger of ['MB', 'GB', 'TB'])
    if (amount >= 999.95) [amount, unit] = [amount / 1000, larger];
  return `${amount.toFixed(1)} ${unit}`;
}

export function formatCount(amount: number): string {
  return amount.toLocaleString('en-US');
}
