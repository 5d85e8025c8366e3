// What the oracle knows of a table, and the shape in which it says what an operation may do to one.
import type { Entity } from '../slices.ts';
import type { Settings, World } from '../world.ts';
import type { Consumed, Entry, Range } from './rows.ts';

/** One change to a table, as its dependants see it. */
export interface Change {
  readonly id: string;
  /** The rows are not what they were. */
  readonly visible: boolean;
  /** Rows were written again, even if they came out the same. */
  readonly rewritten?: boolean;
  /** What the table said earlier was taken back as wrong. */
  readonly corrected?: 'surely' | 'perhaps';
}

export interface Content {
  readonly inputs: readonly Consumed[];
  readonly entries: readonly Entry[];
  /** Every setting under which something was written, since it was last built from nothing. */
  readonly builtWith: readonly Settings[];
}

export interface Table extends Content {
  readonly changes: readonly Change[];
  /** A dependant's copy of its input's `changes`, as it last read them. */
  readonly read?: readonly Change[];
  /** How often a dependant that accumulates has loaded, and the `arrival` of its latest result. */
  readonly accumulated?: { readonly loads: number; readonly latestArrival: number };
  /** The steps that a failed rebuild has staged. */
  readonly draft?: { readonly run: number; readonly settings: Settings; readonly content: Content };
  /** The latest run that finished with this table, and the entity's definition then. */
  readonly finished?: { readonly run: number; readonly definition: string };
}

export const NOTHING: Content = { inputs: [], entries: [], builtWith: [] };
export const UNBUILT: Table = { ...NOTHING, changes: [] };

export interface Context {
  readonly world: World;
  readonly entity: Entity;
  readonly settings: Settings;
  /** Counts the operations of a sequence. */
  readonly tick: number;
  readonly force?: boolean;
  readonly run?: number;
  readonly resumes?: boolean;
  readonly refresh?: boolean;
  readonly range?: Range;
}

/** One way in which an operation may end for one table. */
export interface Outcome {
  readonly table: Table;
  /** The name of the error that it ends with. */
  readonly error?: string;
  /** Why it is refused. */
  readonly refusal?: string;
  /** The refusal is allowed although no row would be lost. */
  readonly cautious?: boolean;
  /** How the table was written, where that was more than adding to it. */
  readonly rewritten?: boolean;
  readonly corrected?: Change['corrected'];
}

/** A reason to refuse. One that is `cautious` may be passed over, and any other may not. */
export interface Objection {
  readonly reason: string;
  readonly cautious?: boolean;
  /** It may be raised only after every input has been read, which can fail first. */
  readonly late?: boolean;
}

/** Where an injected fault may leave the table. */
export const interrupted = (table: Table): Outcome => ({ table, error: 'Outage' });

/** The refusals that are allowed, and what `proceed` gives unless one of them is required. */
export function unlessRefused(
  { force }: Context,
  table: Table,
  objections: readonly (Objection | undefined)[],
  proceed: () => Outcome[],
): Outcome[] {
  const raised = force ? [] : objections.filter(Boolean);
  const refusals = raised.map(({ reason, cautious }) => ({
    table,
    error: 'UnsafeWriteError',
    refusal: reason,
    cautious,
  }));
  return raised.every(({ cautious }) => cautious) ? [...refusals, ...proceed()] : refusals;
}
