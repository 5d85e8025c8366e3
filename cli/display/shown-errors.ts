// Which errors the reader of standard output has already seen in full, as progress.

import { fstatSync } from 'node:fs';
import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { LogEntry } from '../../pipeline/log.ts';
import { aimed } from './output.ts';

const shown = new Set<string>();

export function noteShown({ entity, error }: LogEntry): void {
  if (entity && error) shown.add(keyOf(entity, error));
}

/** Never where the two streams go to different places, as each must then be complete. */
export function isShownAbove(entity: string, error: ErrorRecord): boolean {
  if (!shown.has(keyOf(entity, error))) return false;
  const [stdout, stderr] = [fstatSync(1), fstatSync(2)];
  return stdout.ino !== 0 && stdout.ino === stderr.ino && stdout.dev === stderr.dev;
}

function keyOf(entity: string, { message }: ErrorRecord): string {
  return `${entity} ${aimed(message)}`;
}
