import type { EntityPlan } from '../../pipeline/plan.ts';
import type { Table } from '../lake/table.ts';
import type { Content, Masks } from '../lake/table-state.ts';
import type { Inputs } from '../sources/inputs.ts';
import type { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { Erasures } from './erasures.ts';
import type { Target } from './modes/write-mode.ts';

/** The table that rows go to, and who writes them. */
export interface WriteContext {
  readonly entity: EntityPlan;
  readonly table: Table;
  readonly workspace: Workspace;
  /** Gives the tables that the entity's rules read. */
  readonly inputs: Inputs;
  readonly erasures: Erasures;
  /** Its id is stamped on the rows. */
  readonly run: { readonly runId: string };
  /** The logical time of the write. */
  readonly asOf: string;
  /** Set when the rows were masked on their way in. */
  readonly masks?: Masks;
  readonly info: (message: string) => void;
  readonly warn: (message: string) => void;
}

export interface WriteScope extends Omit<WriteContext, 'erasures' | 'info'> {
  /** The lake that holds the requests to erase subjects. */
  readonly lake: ObjectStore;
  /** @default warn */
  readonly info?: WriteContext['info'];
}

/** For a write that is no step of a load. Make one for each version of the table that it tries. */
export function writeContextOf({ lake, info, ...scope }: WriteScope): WriteContext {
  return { ...scope, info: info ?? scope.warn, erasures: new Erasures({ ...scope, lake }) };
}

export function targetOf(
  { workspace, table, entity, run, asOf }: WriteContext,
  content: Content,
): Target {
  return {
    workspace,
    store: table.store,
    content,
    write: entity.write,
    runId: run.runId,
    seq: table.nextSeq,
    asOf,
  };
}
