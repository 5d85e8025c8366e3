import { type EntityKey, RUN_ID, SEQ, tableName } from '../../../pipeline/names.ts';
import { bindParams } from '../../../pipeline/params.ts';
import type { EntityPlan } from '../../../pipeline/plan.ts';
import type { BeforeAndAfter, EntityDiff } from '../../../pipeline/preview-report.ts';
import { isSensitive } from '../../../pipeline/sensitive.ts';
import { count, listSome } from '../../../pipeline/text.ts';
import { writeTraits } from '../../../pipeline/traits.ts';
import { standingOf } from '../../lake/changed-entities.ts';
import { currentTables, openCurrent } from '../../lake/rename.ts';
import { Sensitivities } from '../../lineage/sensitivity.ts';
import type { StepWorld } from '../../protocol/step.ts';
import { Workspace } from '../../sql/workspace.ts';
import { quarantineOf } from '../../write/quarantine.ts';
import { refreshCommand } from '../decide-load.ts';
import { applying, caveatsOf, type StoredTable } from './caveats.ts';
import { columnDiffs, isFloat, pairColumns } from './column-pairs.ts';
import { type Comparison, compareRows } from './compare-rows.ts';
import { matchingKey } from './matching-key.ts';
import type { ScratchLake, ScratchOptions } from './scratch-lake.ts';
import { type UserRows, userRows } from './user-rows.ts';

export interface DiffSettings extends ScratchOptions {
  /** Matches the rows of each entity that has these columns. */
  readonly key?: readonly string[];
  /** The most samples of each kind. */
  readonly samples: number;
  /** How many significant digits of floating-point numbers to compare. @default all */
  readonly digits?: number;
}

export interface Diffed {
  readonly diff: EntityDiff;
  readonly sharedColumns: readonly string[];
  readonly usesGivenKey: boolean;
}

// A sum of doubles that is added up in another order usually keeps this many digits.
const STEADY_DIGITS = 10;

/** Builds one entity and compares it with its stored table. `earlier` has those built before it. */
export async function diffEntity(
  scratch: ScratchLake,
  entity: EntityPlan,
  settings: DiffSettings,
  earlier: ReadonlyMap<EntityKey, Diffed>,
): Promise<Diffed> {
  const { world, params } = scratch;
  const table = await openCurrent(world.lake, entity);
  const stored = table.content && { table, content: table.content };
  const definition = standingOf(entity, bindParams(world.plan, params), stored?.content);
  // Otherwise the time that has passed since the last run would show as a difference.
  const storedTime = entity.clock && !settings.asOf ? stored?.content.asOf : undefined;
  const built = await scratch.build(
    entity,
    settings.asOf ?? storedTime ?? new Date().toISOString(),
  );

  return Workspace.use(
    { ...world.database, bindings: bindParams(world.plan, params) },
    async (workspace) => {
      await withholdEitherSide(workspace, world, entity, [built, ...(stored ? [stored] : [])]);
      const old = stored ?? { table, content: { ...built.content, files: [], quarantine: [] } };
      const rowsOf = (side: StoredTable): Promise<UserRows> =>
        userRows(workspace, entity, side.table.store, side.content);
      const heldIn = (side: StoredTable): Promise<number> =>
        quarantineOf(workspace, side.table.store, side.content).count();
      const sides = { before: await rowsOf(old), after: await rowsOf(built) };
      const shapes = { before: sides.before.columns, after: sides.after.columns };
      const pairs = pairColumns(shapes);
      const key = await matchingKey(world, entity, pairs, settings.key);
      const { ambiguousKeys, ...rows } = await compareRows(workspace, sides, {
        ...settings,
        key: key.columns,
      });
      const columns = columnDiffs(stored ? shapes : { ...shapes, before: [] });

      const notes: string[] = [];
      if (storedTime)
        notes.push(`It reads the clock, and was built as of ${storedTime}, its last load.`);
      if (settings.key && !key.isGiven)
        notes.push('It lacks a column of --key, which was not used.');
      if (ambiguousKeys > 0) notes.push(ambiguityNote(ambiguousKeys));
      if (definition === 'changed' && !writeTraits(entity.write).replacesTable)
        notes.push(
          `A run leaves the stored rows as they are. This is the result of: ${refreshCommand(entity)}`,
        );
      if (stored && hasDifferences(rows)) {
        notes.push(...upstreamNotes(entity, earlier));
        notes.push(...(await caveatsOf(scratch, workspace, entity, stored)));
        if (
          definition === 'unchanged' &&
          settings.digits === undefined &&
          rows.added === rows.removed
        )
          notes.push(...(await roundingNotes(workspace, sides)));
      }
      const diff: EntityDiff = {
        entity: entity.key,
        definition,
        differs: hasDifferences(rows) || columns.length > 0 || built.findings.refusal !== undefined,
        key: key.columns,
        columns,
        ...rows,
        quarantined: { before: await heldIn(old), after: await heldIn(built) },
        ...built.findings,
        notes,
      };
      return {
        diff,
        sharedColumns: pairs.map(({ after }) => after.name),
        usesGivenKey: key.isGiven,
      };
    },
  );
}

/** A column is withheld on both sides if it is sensitive on one. The first side is the new one. */
async function withholdEitherSide(
  workspace: Workspace,
  { plan, lake }: StepWorld,
  { key }: EntityPlan,
  sides: readonly StoredTable[],
): Promise<void> {
  const table = currentTables(lake, plan);
  const stored =
    sides.length > 1 ? await new Sensitivities(workspace, { plan, table }).of(key) : undefined;
  const built = sides[0]?.table.state.sensitive;
  const columns = sides
    .flatMap(({ content }) => content.columns.map(({ name }) => name.toLowerCase()))
    .filter((name) => isSensitive(built, name) || isSensitive(stored, name));
  if (columns.length > 0) workspace.withhold({ columns });
}

function hasDifferences({
  added,
  removed,
  changed,
}: Pick<Comparison, 'added' | 'removed' | 'changed'>): boolean {
  return added + removed + changed > 0;
}

function ambiguityNote(keys: number): string {
  return `Several differing rows share a key, for ${count(keys, 'key')}. They count as added and removed.`;
}

function upstreamNotes(
  { upstream, source }: EntityPlan,
  earlier: ReadonlyMap<EntityKey, Diffed>,
): string[] {
  const differing = upstream.filter((key) => earlier.get(key)?.diff.differs).map(tableName);
  const rebuilt = upstream.filter((key) => earlier.has(key)).map(tableName);
  const stamps = [RUN_ID, SEQ].filter(
    (name) => 'lineage' in source && source.lineage.includes(name),
  );
  return applying([
    differing.length > 0 && `It was built on the new result of ${listSome(differing)}.`,
    rebuilt.length > 0 &&
      stamps.length > 0 &&
      `It reads ${stamps.join(' and ')}, which this build of ${listSome(rebuilt)} stamped anew.`,
  ]);
}

async function roundingNotes(
  workspace: Workspace,
  sides: BeforeAndAfter<UserRows>,
): Promise<string[]> {
  if (!sides.after.columns.some(isFloat)) return [];
  const rounded = await compareRows(workspace, sides, {
    key: [],
    samples: 0,
    digits: STEADY_DIGITS,
  });
  if (hasDifferences(rounded)) return [];
  return [
    `Only the last digits of floating-point numbers differ, as when a sum is added in another order. --digits ${STEADY_DIGITS} ignores them.`,
  ];
}
