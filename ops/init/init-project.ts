import {
  constants,
  copyFileSync,
  existsSync,
  mkdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import * as z from 'zod';
import { LOG_FOLDER } from '../../lambdas/lake/delta-log.ts';
import { hasDataExtension } from '../../lambdas/sources/files/file-kinds.ts';
import { isLitter } from '../../lambdas/sources/files/landing.ts';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import { FolderStore } from '../../lambdas/store/folder-store.ts';
import type { ParsingOptions } from '../../pipeline/definition.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { packageVersion } from '../../pipeline/package-file.ts';
import { encodingName, parsingShape } from '../../pipeline/schema/parsing.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { findEntities } from './find-entities.ts';
import {
  pipelineSource,
  SAMPLE_ORDERS,
  type StarterEntity,
  supportingFiles,
} from './starter-files.ts';
import { tutorialFiles } from './tutorial-data.ts';

export interface InitOptions extends Omit<ParsingOptions, 'sheet' | 'members'> {
  readonly encoding?: string;
  /** Starts from the tutorial's data. */
  readonly tutorial?: boolean;
}

export interface Initialised {
  readonly entities: readonly StarterEntity[];
  /** The files that it could make no entity of. */
  readonly skipped: readonly { readonly file: string; readonly reason: string }[];
}

export const optionsSchema = z.object({ ...parsingShape, encoding: encodingName.optional() });

/** Writes a starter project that is known to load its sample. It overwrites nothing. */
export async function initProject(
  folder: string,
  given: readonly string[],
  { encoding, tutorial, ...parsing }: InitOptions = {},
): Promise<Initialised> {
  const [entry, landing] = [join(folder, 'pipeline.ts'), resolve(folder, 'landing')];
  if (existsSync(entry)) {
    throw new PipelineConfigurationError(`${entry} exists already.`, {
      suggestion: 'Add to it with steplake add NAME FILES, or run init in another folder, with -C.',
    });
  }
  validate(optionsSchema, { encoding, ...parsing }, 'init');
  if (tutorial) writeTutorialData(folder, given);
  const paths = await dataFiles(given.length > 0 || !existsSync(landing) ? given : [landing]);
  if (paths.length === 0 && given.length > 0)
    throw new PipelineConfigurationError(`${given.join(', ')} holds no data file.`);
  if (paths.length === 0) {
    paths.push(join(landing, 'orders', 'orders-2026-01-01.csv'));
    mkdirSync(join(landing, 'orders'), { recursive: true });
    writeFileSync(paths[0] as string, SAMPLE_ORDERS);
  }

  const found = await Workspace.use({ folder: tmpdir() }, (workspace) =>
    findEntities(paths, landing, { workspace, encoding: encoding ?? 'utf-8', given: parsing }),
  );
  const skipped = found.skipped.map(({ file, error }) => ({
    file,
    reason: withFlags(error.message),
  }));
  if (found.entities.length === 0) {
    const message = skipped.map(({ reason }) => reason).join('\n');
    throw Object.assign(found.skipped[0]?.error as Error, { message });
  }
  const entities = found.entities.map((entity) => ({ ...entity, encoding }));
  for (const { path, key } of found.files) copyIn(path, join(landing, key));

  writeProject(folder, (name) => pipelineSource(name, entities));
  return { entities, skipped };
}

function writeTutorialData(folder: string, given: readonly string[]): void {
  const inTheWay = given[0] ?? ['landing', 'later'].find((name) => existsSync(join(folder, name)));
  if (inTheWay) {
    throw new PipelineConfigurationError(
      `The tutorial has its own data, and cannot use ${inTheWay}.`,
      {
        suggestion: 'Run init with --tutorial in an empty folder, and name no files.',
      },
    );
  }
  for (const [path, content] of Object.entries(tutorialFiles())) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** Writes those of a project's files that the folder lacks. The pipeline is named after it. */
export function writeProject(folder: string, sourceOf: (name: string) => string): void {
  const name = /[a-z][\w-]{0,49}/i.exec(basename(resolve(folder)))?.[0] ?? 'pipeline';
  for (const [file, content] of Object.entries({
    ...supportingFiles(name, packageVersion()),
    'pipeline.ts': sourceOf(name),
  })) {
    if (!existsSync(join(folder, file))) writeFileSync(join(folder, file), content);
  }
}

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
