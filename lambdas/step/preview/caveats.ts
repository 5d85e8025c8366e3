// Why a build from scratch need not equal a stored table, even where nothing is wrong with either.

import { doubtsAbout } from '../../../compiler/determinism.ts';
import { messageOf } from '../../../pipeline/error-record.ts';
import { tableName } from '../../../pipeline/names.ts';
import { bindParams } from '../../../pipeline/params.ts';
import { type EntityPlan, entityOf, type Plan } from '../../../pipeline/plan.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import {
  accumulatesResults,
  dropsMissingKeys,
  incrementalOf,
  isDated,
  ordersByArrival,
  readsOf,
  sourceTraits,
  writeTraits,
} from '../../../pipeline/traits.ts';
import { openCurrent } from '../../lake/rename.ts';
import type { Table } from '../../lake/table.ts';
import type { Content } from '../../lake/table-state.ts';
import { holdsHistory } from '../../sources/history.ts';
import type { Workspace } from '../../sql/workspace.ts';
import { stepContext } from '../check/foresee-load.ts';
import type { Rehearsal } from '../check/rehearsal.ts';
import type { ScratchLake } from './scratch-lake.ts';

export interface StoredTable {
  readonly table: Table;
  readonly content: Content;
}

export async function caveatsOf(
  scratch: ScratchLake,
  workspace: Workspace,
  entity: EntityPlan,
  stored: StoredTable,
): Promise<string[]> {
  const { plan } = scratch.world;
  const doubts = await doubtsAbout({ ...plan, entities: [entity], tasks: [] });
  return [
    ...(await ofInput(scratch, workspace, entity, stored)),
    ...ofDefinition(plan, entity, stored.content),
    ...ofTablePast(stored),
    ...(doubts.get(entity.key) ?? []).map(
      (doubt) => `The same input can give other rows, as ${doubt}.`,
    ),
  ];
}

/** Asks the entity's source about the stored table, as a step would. */
async function ofInput(
  { parts, world, controls, params }: ScratchLake,
  workspace: Workspace,
  entity: EntityPlan,
  { table, content: { progress, asOf } }: StoredTable,
): Promise<string[]> {
  if (!sourceTraits(entity.source).canReread)
    return ['Its extractor was called afresh, and its source may have changed since the last run.'];
  const rehearsal: Rehearsal = {
    parts,
    world,
    controls,
    workspace,
    asOf,
    options: { bindings: bindParams(world.plan, params) },
    tableOf: async (key) =>
      key === entity.key ? table : openCurrent(world.lake, entityOf(world.plan, key)),
    warn: () => {},
  };
  try {
    const { source } = await stepContext(rehearsal, entity);
    const lost = (await source.lostInputs?.(progress)) ?? [];
    const gone = lost.filter(({ resent }) => !resent).map(({ name }) => name);
    const resent = lost.filter(({ resent }) => resent).map(({ name }) => name);
    // A new definition can read other inputs, which says nothing about new rows.
    const readsOtherTables = entity.upstream.some((key) => !progress.positions?.[key]);
    return applying([
      gone.length > 0 &&
        `The stored table has rows of ${count(gone.length, 'input')} that can no longer be read: ${listSome(gone)}.`,
      resent.length > 0 &&
        `The stored table has rows of an earlier content of ${listSome(resent)}.`,
      !readsOtherTables &&
        (await source.hasNew(progress)) &&
        'Its input has changed since the stored table was last loaded.',
    ]);
  } catch (error) {
    return [`Whether its input has changed could not be told: ${messageOf(error)}`];
  }
}

function ofDefinition(plan: Plan, entity: EntityPlan, { layout, progress }: Content): string[] {
  const { source, write, clock, rowRuleReads = [] } = entity;
  const { replacesTable, keepsRepeats, keepsVersions } = writeTraits(write);
  if (replacesTable) return [];
  const reads = readsOf(entity);
  const incremental = incrementalOf(entity);
  const joined = [...new Set([...(incremental ? reads : []), ...rowRuleReads])].filter(
    (key) => key !== incremental,
  );
  const followsChangingRows = incremental
    ? !writeTraits(entityOf(plan, incremental).write).keepsRepeats
    : source.kind === 'delta';
  const keepsHistory = accumulatesResults(entity)
    ? holdsHistory(layout, progress)
    : followsChangingRows && (keepsRepeats || keepsVersions);
  return applying([
    keepsHistory && 'It keeps history, and its input shows only the rows that it holds now.',
    keepsVersions &&
      dropsMissingKeys(write) &&
      !isDated(write) &&
      'It closes a version at the time of the load that lacks its key, and past loads cannot be repeated.',
    clock && 'It reads the clock, and each stored row has the time of the run that wrote it.',
    joined.length > 0 &&
      `Each stored row saw ${listSome(joined.map(tableName))} as it stood when that row was loaded.`,
    ordersByArrival(write) &&
      'It has no orderBy, so the row that arrived last stands, and a build from scratch may read them in another order.',
    'batchWarnings' in source &&
      Boolean(source.batchWarnings?.length) &&
      'Its result depends on how its input is cut into batches.',
  ]);
}

function ofTablePast({ table, content }: StoredTable): string[] {
  const { lastExternalChange } = table.state;
  const { borrowed } = content.progress;
  return applying([
    borrowed && `The stored rows were built on the tables of ${borrowed.from}.`,
    content.mixesDefinitions && 'The stored rows were written under more than one definition.',
    content.backfill &&
      'Backfills of the feeds have entered the stored table, and are not fetched again.',
    lastExternalChange !== undefined &&
      `Another tool changed the stored rows in version ${lastExternalChange}.`,
  ]);
}

export function applying(notes: readonly (string | false | undefined)[]): string[] {
  return notes.filter((note) => typeof note === 'string');
}
