import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import type { ParsingOptions } from '../../pipeline/definition.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { packageVersion } from '../../pipeline/package-file.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { findEntities } from './find-entities.ts';
import { copyIn, dataFiles, optionsSchema, withFlags } from './given-files.ts';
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
