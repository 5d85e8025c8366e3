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
import { basename, dirname, join, relative, resolve, sep } from 'node:path';
import { onDisk } from '../../lambdas/sources/files/landed-file.ts';
import { Workspace } from '../../lambdas/sql/workspace.ts';
import { FolderStore } from '../../lambdas/store/folder-store.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { packageVersion } from '../../pipeline/package-file.ts';
import { looseName } from '../../pipeline/schema/columns.ts';
import { inferColumns } from './infer-columns.ts';
import { type SampledField, sampleFile } from './sample-file.ts';
import {
  pipelineSource,
  SAMPLE_ORDERS,
  type StarterEntity,
  supportingFiles,
} from './starter-files.ts';

interface Sampled {
  readonly path: string;
  /** Where it is, or will be copied to, under the landing folder. */
  readonly key: string;
  readonly fields: readonly SampledField[];
}

const DATA_FILE = /\.(csv|tsv|json|jsonl|ndjson|parquet)(\.gz)?$/i;

/** Writes a starter project, and returns its entities. It overwrites nothing. */
export async function initProject(
  folder: string,
  given: readonly string[],
  encoding?: string,
): Promise<StarterEntity[]> {
  const [entry, landing] = [join(folder, 'pipeline.ts'), resolve(folder, 'landing')];
  if (existsSync(entry)) {
    throw new PipelineConfigurationError(`${entry} exists already.`, {
      suggestion: 'Run init in another folder, with -C.',
    });
  }
  const paths = await dataFiles(given.length > 0 || !existsSync(landing) ? given : [landing]);
  if (paths.length === 0 && given.length > 0)
    throw new PipelineConfigurationError(`${given.join(', ')} holds no data file.`);
  if (paths.length === 0) {
    paths.push(join(landing, 'orders', 'orders-2026-01-01.csv'));
    mkdirSync(join(landing, 'orders'), { recursive: true });
    writeFileSync(paths[0] as string, SAMPLE_ORDERS);
  }

  const groups = await sampleAndGroup(paths, landing, encoding ?? 'utf-8');
  const entities = [...groups].map(([name, files]) => ({
    name,
    glob: globOf(files, groups),
    encoding,
    ...inferColumns(pooled(files)),
  }));
  for (const { path, key } of [...groups.values()].flat()) copyIn(path, join(landing, key));

  const name = /[a-z][\w-]{0,49}/i.exec(basename(resolve(folder)))?.[0] ?? 'pipeline';
  for (const [file, content] of Object.entries({
    ...supportingFiles(name, packageVersion()),
    'pipeline.ts': pipelineSource(name, entities),
  })) {
    if (!existsSync(join(folder, file))) writeFileSync(join(folder, file), content);
  }
  return entities;
}

async function dataFiles(given: readonly string[]): Promise<string[]> {
  const lists = given.map(async (path) => {
    if (!existsSync(path)) throw new PipelineConfigurationError(`There is no file ${path}.`);
    if (!statSync(path).isDirectory()) return [resolve(path)];
    const keys = (await new FolderStore(path).list('')).map(({ key }) => key);
    return keys
      .filter((key) => DATA_FILE.test(key) && !/(^|\/)(\.|~\$)/.test(key))
      .map((key) => resolve(path, key));
  });
  return [...new Set((await Promise.all(lists)).flat())];
}

/** Files are one entity when their names differ only in numbers and their fields are the same. */
function sampleAndGroup(
  paths: readonly string[],
  landing: string,
  encoding: string,
): Promise<Map<string, Sampled[]>> {
  return Workspace.use({ folder: tmpdir() }, async (workspace) => {
    const groups = new Map<string, Sampled[]>();
    const signature = (fields: readonly SampledField[]): string =>
      fields
        .map(({ name }) => looseName(name))
        .sort()
        .join();
    for (const path of paths) {
      const fields = await sampleFile(onDisk(basename(path), path), encoding, workspace);
      if (fields.length === 0)
        throw new PipelineConfigurationError(`${path} is empty, so it has no columns to infer.`);
      const stem =
        entityNameOf(basename(path).replace(/\..*/, '')) ??
        entityNameOf(basename(dirname(path))) ??
        'data';
      let name = stem;
      for (let n = 2; signature(groups.get(name)?.[0]?.fields ?? fields) !== signature(fields); n++)
        name = `${stem}_${n}`;
      const key = path.startsWith(landing + sep)
        ? relative(landing, path).replaceAll(sep, '/')
        : `${name}/${basename(path)}`;
      groups.set(name, [...(groups.get(name) ?? []), { path, key, fields }]);
    }
    return groups;
  });
}

function entityNameOf(text: string): string | undefined {
  const words = text
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .match(/[a-z][a-z0-9]*/g);
  return words?.join('_').slice(0, 90);
}

/** A whole folder where it is the entity's own, so that later files are found too. */
function globOf(
  files: readonly Sampled[],
  groups: ReadonlyMap<string, readonly Sampled[]>,
): string {
  const escaped = (text: string): string => text.replace(/[*?[\]{}()!+@,|\\]/g, '\\$&');
  const others = [...groups.values()].filter((group) => group !== files).flat();
  const patterns = files.map(({ key }) => {
    const [folder, shared] = [
      dirname(key),
      others.filter((other) => dirname(other.key) === dirname(key)),
    ];
    if (folder !== '.' && shared.length === 0) return `${escaped(folder)}/*`;
    const [start = '', end = ''] = key.split(/\d.*\d|\d/);
    const claimsOthers = shared.some(
      (other) => other.key.startsWith(start) && other.key.endsWith(end),
    );
    return start === key || claimsOthers ? escaped(key) : `${escaped(start)}*${escaped(end)}`;
  });
  const distinct = [...new Set(patterns)];
  return distinct.length === 1 ? (distinct[0] as string) : `{${distinct.join(',')}}`;
}

function pooled(files: readonly Sampled[]): SampledField[] {
  const all = files.flatMap(({ fields }) => fields);
  return (files[0]?.fields ?? []).map((field) => ({
    ...field,
    values: all
      .filter(({ name }) => looseName(name) === looseName(field.name))
      .flatMap(({ values }) => values),
  }));
}

function copyIn(source: string, target: string): void {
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
