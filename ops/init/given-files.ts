// The files and reading flags that a user gives to `init` or `add`.

import { constants, copyFileSync, existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { LOG_FOLDER } from '../../lambdas/lake/delta-log.ts';
import { hasDataExtension } from '../../lambdas/sources/files/file-kinds.ts';
import { isLitter } from '../../lambdas/sources/files/landing.ts';
import { FolderStore } from '../../lambdas/store/folder-store.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { encodingName, parsingShape } from '../../pipeline/schema/parsing.ts';

export const optionsSchema = z.object({ ...parsingShape, encoding: encodingName.optional() });

// The readers name an entity's options, and there is no entity yet to set them on.
const FLAGS: readonly (readonly [RegExp, string])[] = [
  [/set encoding, such as '([\w-]+)'( or '[\w-]+')?/, 'pass --encoding, such as --encoding $1'],
  [/set quote: false/, 'pass --no-quote'],
  [/set quote: ('"')/, 'pass --quote $1'],
  [/set escape/, String.raw`pass --escape '\'`],
  [/set records: ('[^']*')/, 'pass --records $1'],
  [/, or set format: '\w+'/, ''],
];

export function withFlags(message: string): string {
  return FLAGS.reduce((text, [option, flag]) => text.replace(option, flag), message);
}

export async function dataFiles(given: readonly string[]): Promise<string[]> {
  const lists = given.map(async (path) => {
    if (!existsSync(path)) throw new PipelineConfigurationError(`There is no file ${path}.`);
    if (!statSync(path).isDirectory()) return [resolve(path)];
    const keys = (await new FolderStore(path).list('')).map(({ key }) => key);
    const log = keys.find((key) => key.includes(LOG_FOLDER));
    if (log) {
      throw new PipelineConfigurationError(
        `${join(path, log.slice(0, log.indexOf(LOG_FOLDER)))} is a Delta table, whose files include deleted rows.`,
        { suggestion: 'Leave it out here, and give that folder alone to steplake add.' },
      );
    }
    // Firehose names its files with a time, and gives them no extension.
    const isData = (key: string): boolean =>
      hasDataExtension(key) || /\d{4}-\d\d-\d\d[^./]*(\.gz)?$/.test(key);
    return keys
      .filter((key) => isData(key) && !isLitter(key) && !/(^|\/)\./.test(key))
      .map((key) => resolve(path, key));
  });
  return [...new Set((await Promise.all(lists)).flat())];
}

export function copyIn(source: string, target: string): void {
  if (source === target) return;
  if (existsSync(target)) {
    if (readFileSync(target).equals(readFileSync(source))) return;
    throw new PipelineConfigurationError(`${source} would overwrite ${target}.`, {
      suggestion: 'Rename one of them.',
    });
  }
  mkdirSync(dirname(target), { recursive: true });
  copyFileSync(source, target, constants.COPYFILE_EXCL);
}
