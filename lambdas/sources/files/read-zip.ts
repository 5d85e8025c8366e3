import { rm } from 'node:fs/promises';
import picomatch from 'picomatch';
import { landingKeyOf, memberKey } from '../../../pipeline/archive-members.ts';
import { listSome } from '../../../pipeline/text.ts';
import { compareKeys } from '../../store/object-store.ts';
import { hasDataExtension } from './file-kinds.ts';
import type { FileReader, ReaderContext } from './file-reader.ts';
import { type LandedFile, localCopy, unreadable } from './landed-file.ts';
import { isLitter } from './landing.ts';
import { type Member, withArchive } from './zip-archive.ts';

/** Hands each member to the reader of its format. If one is unreadable, so is the archive. */
export function zipReader(context: ReaderContext): FileReader {
  return {
    async fetch(file) {
      requireOutermost(file);
      const path = await localCopy(file, context.rows.workspace);
      if (!path) return async () => {};
      return () => readMembers(file, path, context).finally(() => rm(path));
    },
  };
}

export function requireOutermost(archive: LandedFile): void {
  if (landingKeyOf(archive.key) !== archive.key)
    throw unreadable(archive, 'it is an archive inside an archive', 'Pack its files into one.');
}

async function readMembers(file: LandedFile, path: string, context: ReaderContext): Promise<void> {
  await withArchive(file, { path, what: 'zip archive' }, async (members) => {
    for (const { name, open } of chooseMembers(file, filesAmong(members), context)) {
      const addRows = await context.fetch({ key: memberKey(file.key, name), open });
      await addRows();
    }
  });
}

/** The members that are neither folders nor litter, in the order of their names. */
export function filesAmong(members: readonly Member[]): Member[] {
  return members
    .filter(({ name }) => !name.endsWith('/') && !isLitter(name) && !/(^|\/)\.[^./]/.test(name))
    .sort((a, b) => compareKeys(a.name, b.name));
}

/** Those with a data file's extension, or all if none has one. */
export function dataAmong(members: readonly Member[]): readonly Member[] {
  const data = members.filter(({ name }) => hasDataExtension(name));
  return data.length > 0 ? data : members;
}

function chooseMembers(
  file: LandedFile,
  members: readonly Member[],
  { plan, rows }: ReaderContext,
): readonly Member[] {
  const names = (some: readonly Member[]): string => listSome(some.map(({ name }) => name));
  const glob = plan.parsing?.members;
  if (glob) {
    const matches = picomatch(glob.normalize(), { nocase: true });
    const chosen = members.filter(({ name }) => name === glob || matches(name.normalize()));
    if (chosen.length > 0 || members.length === 0) return chosen;
    throw unreadable(
      file,
      `none of its members matches ${glob}; it has ${names(members)}`,
      'Fix members.',
    );
  }
  const data = dataAmong(members);
  if (plan.hasParse || data.length === members.length) return members;
  const others = members.filter(({ name }) => !hasDataExtension(name));
  rows.warn(
    `${file.key} also has ${names(others)}, which was not read. To say which members hold the rows, set members.`,
  );
  return data;
}
