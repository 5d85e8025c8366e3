// A renamed entity takes its table along: the old one is closed, and one commit to the new one
// publishes a copy of all that it held. The old one stays, for its history, until it is dropped.
import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { UnsafeWriteError } from '../../pipeline/errors.ts';
import { type EntityKey, tableName } from '../../pipeline/names.ts';
import { type EntityPlan, entityOf, type Plan } from '../../pipeline/plan.ts';
import { type ObjectStore, PARALLEL_TRANSFERS } from '../store/object-store.ts';
import { type DataFile, keyOfFile, pathOfKey } from './delta-actions.ts';
import { Table } from './table.ts';
import type { Content, Receipt } from './table-state.ts';

type Named = Pick<EntityPlan, 'key' | 'renamedFrom'>;

/** The table that holds an entity's rows. Until a rename is carried out, that is the old one. */
export async function openCurrent(lake: ObjectStore, entity: Named): Promise<Table> {
  const own = await Table.open(lake, entity.key);
  return (await predecessorOf(lake, entity, own)) ?? own;
}

/** Gives a function that opens any of a plan's entities with `openCurrent`. */
export function currentTables(lake: ObjectStore, plan: Plan): (key: EntityKey) => Promise<Table> {
  return (key) => openCurrent(lake, entityOf(plan, key));
}

async function predecessorOf(
  lake: ObjectStore,
  { key, renamedFrom }: Named,
  own: Table,
): Promise<Table | undefined> {
  if (!renamedFrom || (own.content && own.state.movedTo !== renamedFrom)) return undefined;
  const former = await Table.open(lake, renamedFrom);
  if (!former.content || (former.state.movedTo ?? key) !== key) return undefined;
  // After a rename there and back, each table names the other. The one renamed more often has the rows.
  return renamesOf(former) >= renamesOf(own) ? former : undefined;
}

function renamesOf({ state }: Table): number {
  return state.inherited?.renames ?? 0;
}

/** Carries out a pending rename of an entity or of its inputs, and gives the resulting table. */
export async function followRenames(
  lake: ObjectStore,
  entity: EntityPlan,
  own: Table,
  say: Record<'info' | 'warn', (message: string) => void>,
): Promise<Table | 'conflict'> {
  const former = await predecessorOf(lake, entity, own);
  if (former) {
    const heir = await inherit(own, former);
    if (heir === 'conflict') return heir;
    say.info(`took over the table of ${tableName(former.key)}`);
    return withCurrentHash(entity, heir);
  }
  const { movedTo, inherited } = own.state;
  if (movedTo && movedTo !== entity.renamedFrom) throw movedError(own.key, movedTo);
  if (movedTo) {
    if (renamesOf(own) === 0) throw movedError(own.key, movedTo);
    const reopened = await own.commit({ operation: 'RENAME', state: { movedTo: undefined } });
    return reopened === 'conflict' ? reopened : withCurrentHash(entity, reopened);
  }
  if (entity.renamedFrom && inherited?.from !== entity.renamedFrom) {
    const other = await Table.open(lake, entity.renamedFrom);
    if (other.content) say.warn(renameRefusal(entity, other));
  }
  return withCurrentHash(entity, own);
}

function renameRefusal({ key }: Named, other: Table): string {
  const { movedTo } = other.state;
  const why =
    movedTo && movedTo !== key
      ? `that table went to ${tableName(movedTo)}`
      : `${tableName(key)} already has a table of its own`;
  return `renamedFrom ${tableName(other.key)} has no effect, as ${why}.`;
}

function movedError(key: EntityKey, movedTo: EntityKey): UnsafeWriteError {
  return new UnsafeWriteError(`${tableName(key)} was renamed to ${tableName(movedTo)}.`, {
    suggestion: `To take the table back, set renamedFrom: '${tableName(movedTo)}'. To start afresh: steplake drop ${key}`,
  });
}

async function inherit(own: Table, former: Table): Promise<Table | 'conflict'> {
  const closed = await former.untilCommitted(async (latest) =>
    latest.state.movedTo
      ? latest
      : latest.commit({
          operation: 'RENAME',
          details: { to: own.key },
          state: { movedTo: own.key },
        }),
  );
  const { receipt, skippedFiles, seq, erasedBy = own.state.erasedBy } = closed.state;
  const inheritedReceipt: Receipt | undefined = receipt && {
    ...receipt,
    baseVersion: own.snapshot.version,
    formerBase: receipt.formerBase ?? { table: former.key, version: receipt.baseVersion },
  };
  return own.commit({
    operation: 'RENAME',
    details: { from: former.key },
    publish: closed.content && (await copyFiles(closed.content, closed, own)),
    afterSeq: seq,
    state: {
      receipt: inheritedReceipt,
      skippedFiles: [...skippedFiles, ...(own.content ? [] : own.state.skippedFiles)],
      erasedBy,
      sensitive: closed.state.sensitive,
      movedTo: undefined,
      inherited: {
        from: former.key,
        atVersion: own.snapshot.version + 1,
        tableId: closed.position?.tableId as string,
        renames: renamesOf(closed) + 1,
      },
    },
  });
}

/** Renaming an input changes an entity's hash. This stores the new hash, so that nothing is rebuilt. */
async function withCurrentHash(
  { formerHashes = [], definitionHash }: EntityPlan,
  table: Table,
): Promise<Table | 'conflict'> {
  const { content, state } = table;
  const isFormer = (stamped?: { definitionHash: string }): boolean =>
    formerHashes.includes(stamped?.definitionHash ?? '');
  if (!content || !(isFormer(content) || isFormer(state.receipt))) return table;
  const current = <Stamped extends { definitionHash: string }>(stamped: Stamped): Stamped =>
    isFormer(stamped) ? { ...stamped, definitionHash } : stamped;
  return table.commit({
    operation: 'RENAME INPUTS',
    publish: current(content),
    rearranged: true,
    state: { receipt: state.receipt && current(state.receipt) },
  });
}

/** A version's content, as another table could publish it. */
export async function copyContent(
  lake: ObjectStore,
  source: Table,
  target: EntityKey,
): Promise<Content | undefined> {
  const { content } = source;
  if (!content || source.key === target) return content;
  return copyFiles(content, source, await Table.open(lake, target));
}

/** The copies get new names, so that a vacuum which listed an earlier try's copies cannot remove these. */
async function copyFiles(content: Content, source: Table, target: Table): Promise<Content> {
  const copy = async (key: string): Promise<string> => {
    const copied = key.replace(/[^/]*(\.\w+)$/, `part-${randomUUID()}$1`);
    await source.store.lake.copy(source.store.lakeKey(key), target.store.lakeKey(copied));
    return copied;
  };
  const parallel = { concurrency: 4 * PARALLEL_TRANSFERS };
  const copyAll = (files: readonly DataFile[]): Promise<DataFile[]> =>
    pMap(
      files,
      async (file) => ({ ...file, path: pathOfKey(await copy(keyOfFile(file))) }),
      parallel,
    );
  const { manifests } = content.progress;
  const { refresh } = content;
  return {
    ...content,
    files: await copyAll(content.files),
    sideFiles: await copyAll(content.sideFiles),
    quarantine: await copyAll(content.quarantine),
    refresh: refresh && { ...refresh, totals: await Promise.all(refresh.totals.map(copyAll)) },
    progress: {
      ...content.progress,
      manifests: manifests && (await pMap(manifests, copy, parallel)),
    },
  };
}
