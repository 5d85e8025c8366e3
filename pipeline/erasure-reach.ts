// Which tables can hold a subject, and how each comes to be rid of one.
import { type EntityKey, tableName } from './names.ts';
import { type EntityPlan, entityOf, type Plan } from './plan.ts';
import {
  accumulatesResults,
  dropsMissingKeys,
  incrementalOf,
  isKeyed,
  readsOf,
  writeTraits,
} from './traits.ts';

export interface Reached {
  readonly entity: EntityPlan;
  /** Whether the subject's rows are removed from it by their id. */
  readonly isNamed: boolean;
  /** Its inputs that can hold the subject. */
  readonly inputs: readonly EntityKey[];
  /** Set if it would keep rows that those inputs lose, so that it must be rebuilt. It says why. */
  readonly keeps?: string;
  /**
   * Set if a rebuild can lose other subjects' rows too. `counted` history is known from the table's
   * state. `earlier rows` are those that its input has since updated, and nothing counts them.
   */
  readonly history?: 'counted' | 'earlier rows';
}

/** The named tables, and all that is built from their rows. Each comes after its inputs. */
export function reachOf(plan: Plan, isNamed: (entity: EntityPlan) => boolean): Reached[] {
  const reached = new Map<EntityKey, Reached>();
  for (const entity of plan.entities) {
    const inputs = readsOf(entity).filter((key) => reached.has(key));
    const known = { entity, isNamed: isNamed(entity), inputs };
    if (inputs.length > 0) reached.set(entity.key, { ...known, ...keptBy(plan, known) });
    else if (known.isNamed) reached.set(entity.key, known);
  }
  return [...reached.values()];
}

function keptBy(
  plan: Plan,
  { entity, isNamed, inputs }: Reached,
): Pick<Reached, 'keeps' | 'history'> {
  const { source, write } = entity;
  const { replacesTable, keepsVersions } = writeTraits(write);
  if (replacesTable) return {};
  if (accumulatesResults(entity)) {
    if (isNamed) return {};
    return dropsMissingKeys(write) && !keepsVersions
      ? { keeps: 'it may keep what it knew of the keys that it deletes' }
      : { keeps: 'it keeps the rows that its inputs lose', history: 'counted' };
  }

  const input = entityOf(plan, incrementalOf(entity) as EntityKey);
  const isInputReached = inputs.includes(input.key);
  const joined = inputs.find((key) => key !== input.key);
  if (recordsUpdatesOf(entity, input)) {
    // An input that is itself rebuilt gives all its rows anew, and that no history survives.
    const isInputSteady = !incrementalOf(input) && sharesSubjects(entity, input);
    if (isNamed && (!isInputReached || isInputSteady)) return {};
    return { keeps: `it keeps earlier rows of ${tableName(input.key)}`, history: 'earlier rows' };
  }
  if (isNamed) return {};
  if (joined) return { keeps: `it keeps what it has read of ${tableName(joined)}` };
  const followsKeys = 'followedKey' in source && source.followedKey !== undefined;
  return isKeyed(input.write) && !followsKeys
    ? { keeps: `it may keep earlier rows of ${tableName(input.key)}` }
    : {};
}

/** Whether an incremental entity stores each state of a row that its input updates in place. */
export function recordsUpdatesOf({ write }: EntityPlan, input: EntityPlan): boolean {
  const { keepsRepeats, keepsVersions } = writeTraits(write);
  return (keepsRepeats || keepsVersions) && isKeyed(input.write);
}

/** Whether each erasure that removes rows from the input by their id does so in the entity too. */
export function sharesSubjects(
  { subjects: own = [] }: EntityPlan,
  { subjects }: EntityPlan,
): boolean {
  return subjects?.every(({ subject }) => own.some((one) => one.subject === subject)) ?? false;
}
