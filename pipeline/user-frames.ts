import { existsSync } from 'node:fs';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PLAN_FILE } from './aws-settings.ts';

const FRAME = /^(\s+at (?:async )?(?:.*? \()?)((?:file:|\.{0,2}\/|\w:[\\/]).*)(:\d+:\d+\)?)$/;

/** The frames that are in the user's own code, with paths from the working folder. */
export function userFrames(frames: readonly string[]): string[] {
  return frames.flatMap((frame) => {
    const [, lead, place, position] = FRAME.exec(frame) ?? [];
    if (!place) return [];
    const path = place.startsWith('file:///') ? fileURLToPath(place) : place;
    // A deployed worker names the user's files from the pipeline's folder, and no others so.
    if (path.startsWith('.')) return [`${lead}${join(path)}${position}`];
    return isUsers(path) ? [`${lead}${relative('.', path)}${position}`] : [];
  });
}

function isUsers(path: string): boolean {
  const steplake = join(dirname(fileURLToPath(import.meta.url)), '..', sep);
  if (!isAbsolute(path) || path.startsWith(steplake) || path.split(sep).includes('node_modules'))
    return false;
  if (/\.([cm]?ts|tsx)$/.test(path)) return true;
  // Other JavaScript is Lambda's runtime, or a deployed bundle, which has the Plan beside it.
  const isBundle = path.endsWith('.mjs') && existsSync(join(dirname(path), PLAN_FILE));
  return existsSync(path) && !isBundle;
}
