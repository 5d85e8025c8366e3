// What each write mode and each kind of source is like. Code asks for a trait rather than for a
// name, so that a new mode or source is described here once.

import { type EntityKey, SNAPSHOT_DATE } from './names.ts';
import type { EntityPlan, KeyedWritePlan, SourcePlan, WritePlan } from './plan.ts';

export interface WriteTraits {
  /** It stores rows by key, and so reads the table in order to write to it. */
  readonly keyed: boolean;
  /** Each load replaces all of the table. */
  readonly replacesTable: boolean;
  /** It can write rows in a single pass, without holding them. */
  readonly canStream: boolean;
  /** A row that arrives twice is stored twice. */
  readonly keepsRepeats: boolean;
  /** It stores each version of a key, with `valid_from`, `valid_to` and `is_current`. */
  readonly keepsVersions: boolean;
}

export interface SourceTraits {
  /** Its rows are computed from other tables of the pipeline. */
  readonly derived: boolean;
  /** Reading the same input again gives the same rows. A pull gives what the source holds now. */
  readonly canReread: boolean;
  /** Giving no rows is an answer. From a file or a pull it is more often an accident. */
  readonly mayBeEmpty: boolean;
  /** Its rows come from the user's code, and not from a store. */
  readonly runsUserCode: boolean;
  readonly defaultMode: 'append' | 'overwrite';
}

const UNKEYED = { keyed: false, canStream: true, keepsVersions: false };
const KEYED = { keyed: true, canStream: false, replacesTable: false, keepsRepeats: false };

const WRITE_TRAITS: Readonly<Record<WritePlan['mode'], WriteTraits>> = {
  append: { ...UNKEYED, replacesTable: false, keepsRepeats: true },
  overwrite: { ...UNKEYED, replacesTable: true, keepsRepeats: false },
  merge: { ...KEYED, keepsVersions: false },
  scd2: { ...KEYED, keepsVersions: true },
};

const SOURCE_TRAITS: Readonly<Record<SourcePlan['kind'], SourceTraits>> = {
  files: {
    derived: false,
    canReread: true,
    mayBeEmpty: false,
    runsUserCode: false,
    defaultMode: 'append',
  },
  extract: {
    derived: false,
    canReread: false,
    mayBeEmpty: false,
    runsUserCode: true,
    defaultMode: 'append',
  },
  handoff: {
    derived: false,
    canReread: true,
    mayBeEmpty: true,
    runsUserCode: false,
    defaultMode: 'overwrite',
  },
  delta: {
    derived: false,
    canReread: true,
    mayBeEmpty: true,
    runsUserCode: false,
    defaultMode: 'overwrite',
  },
  sql: {
    derived: true,
    canReread: true,
    mayBeEmpty: true,
    runsUserCode: false,
    defaultMode: 'overwrite',
  },
  transform: {
    derived: true,
    canReread: true,
    mayBeEmpty: true,
    runsUserCode: true,
    defaultMode: 'overwrite',
  },
};

/** Takes an entity's write options, or the layout that a table was stored with. */
export function writeTraits({ mode }: Pick<WritePlan, 'mode'>): WriteTraits {
  return WRITE_TRAITS[mode];
}

export function sourceTraits({ kind }: Pick<SourcePlan, 'kind'>): SourceTraits {
  return SOURCE_TRAITS[kind];
}

/** Whether the worker must load the pipeline file to get a source's rows. */
export function needsUserCode(source: SourcePlan): boolean {
  return sourceTraits(source).runsUserCode || (source.kind === 'files' && source.hasParse === true);
}

export function isKeyed(write: WritePlan): write is KeyedWritePlan {
  return writeTraits(write).keyed;
}

/** The key of a table that has one row for each. It takes write options or a stored layout. */
export function mergeKeyOf(
  write: Pick<WritePlan, 'mode'> & { readonly key?: readonly string[] },
): readonly string[] | undefined {
  return writeTraits(write).keepsVersions ? undefined : write.key;
}

/** Whether a key that a complete input lacks is deleted or closed. */
export function dropsMissingKeys(write: WritePlan): boolean {
  return isKeyed(write) && write.whenMissing !== 'keep';
}

/** Whether keys vanish between dated snapshots, as against from an input that is read whole. */
export function isDated(write: WritePlan): boolean {
  return isKeyed(write) && dropsMissingKeys(write) && write.orderBy[0] === SNAPSHOT_DATE;
}

/** With no `orderBy`, the row of a key that arrived last is the one that stands. */
export function ordersByArrival(write: WritePlan): boolean {
  return isKeyed(write) && write.orderBy.length === 0;
}

/** Whether an entity's table is its query's result over the present inputs, however that is computed. */
export function isRefreshed({ source, write }: Pick<EntityPlan, 'source' | 'write'>): boolean {
  return source.kind === 'sql' && writeTraits(write).replacesTable;
}

/** Whether an entity adds each whole result of its query or transform to what it already holds. */
export function accumulatesResults({
  source,
  write,
}: {
  readonly source: SourcePlan;
  readonly write: WritePlan;
}): boolean {
  const incremental = incrementalOf({ source }) !== undefined;
  return sourceTraits(source).derived && !incremental && !writeTraits(write).replacesTable;
}

/** The tables that an entity's query or transform reads. Those of its rules are not among them. */
export function readsOf({ source }: Pick<EntityPlan, 'source'>): readonly EntityKey[] {
  return 'reads' in source ? source.reads : [];
}

/** The input of which an entity sees only the new rows. */
export function incrementalOf({ source }: Pick<EntityPlan, 'source'>): EntityKey | undefined {
  return 'incremental' in source ? source.incremental : undefined;
}
