import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isLitter } from '../../lambdas/sources/files/landing.ts';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import { FolderStore } from '../../lambdas/store/folder-store.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { listSome } from '../../pipeline/text.ts';
import { findEntities } from '../init/find-entities.ts';
import { copyIn, dataFiles, optionsSchema, withFlags } from '../init/given-files.ts';
import { globOf } from '../init/globs.ts';
import type { StarterEntity } from '../init/starter-files.ts';
import type { AddRequest, NewEntity } from './new-entity.ts';

export async function fromFiles({
  name,
  landing,
  sources,
  options,
}: AddRequest): Promise<NewEntity> {
  const { encoding, header, separator, quote, escape: mark, records, sheet } = options;
  const given = { header, separator, quote, escape: mark, records };
  validate(optionsSchema, { encoding, ...given }, 'add');
  const paths = await dataFiles(sources);
  if (paths.length === 0)
    throw new PipelineConfigurationError(`${sources.join(', ')} holds no data file.`);

  const found = await Workspace.use({ folder: tmpdir() }, (workspace) =>
    findEntities(
      paths,
      landing,
      { workspace, encoding: encoding ?? 'utf-8', given, namesOnlySheet: sheet !== undefined },
      name,
    ),
  );
  const skipped = found.skipped.map(({ error }) => withFlags(error.message));
  if (found.entities.length === 0)
    throw Object.assign(found.skipped[0]?.error as Error, { message: skipped.join('\n') });
  const entity = theOne(found.entities, sheet);

  // A copy goes to the folder of the entity that found it, and a workbook is found once for each sheet.
  const files = found.files
    .filter(({ path, key }) => join(landing, key) === path || key.startsWith(`${entity.name}/`))
    .map(({ path, key }) => ({
      path,
      key: join(landing, key) === path ? key : name + key.slice(entity.name.length),
    }));
  const keys = new Set(files.map(({ key }) => key));
  const landed = (await new FolderStore(landing).list('')).map(({ key }) => key);
  const glob = globOf(
    [...keys],
    landed.filter((key) => !keys.has(key) && !isLitter(key)),
  );
  const notes = [...entity.notes, ...skipped.map((reason) => `Left out: ${reason}`)];
  return {
    reads: `landing/${glob}`,
    source: { option: 'files', path: glob },
    described: { ...entity, encoding, notes },
    secrets: [],
    land: () => {
      for (const { path, key } of files) copyIn(path, join(landing, key));
    },
  };
}

function theOne(entities: readonly StarterEntity[], sheet: string | undefined): StarterEntity {
  const sheets = [...new Set(entities.flatMap(({ parsing }) => parsing?.sheet ?? []))];
  const isChoosing = sheet !== undefined;
  if (isChoosing && sheets.length === 0)
    throw new PipelineConfigurationError('--sheet is only for workbooks.', {
      suggestion: 'Drop it.',
    });
  const [entity, other] = entities.filter(({ parsing }) => !isChoosing || parsing?.sheet === sheet);
  if (entity && !other) return entity;
  if (!entity || (sheets.length > 1 && !isChoosing)) {
    throw new PipelineConfigurationError(`The workbook has the sheets ${listSome(sheets, 20)}.`, {
      suggestion: 'Choose one of them with --sheet.',
    });
  }
  const [first, second] = [entity, other].map((one) =>
    listSome(one?.columns.map(({ name }) => name) ?? []),
  );
  throw new PipelineConfigurationError(
    `The files hold different tables, or differ in format. One has ${first}, and another ${second}.`,
    { suggestion: 'Add each table under a name of its own.' },
  );
}
