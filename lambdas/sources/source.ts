import type { CodeContext, PipelineDefinition } from '../../pipeline/definition.ts';
import { splitKey } from '../../pipeline/names.ts';
import type { EntityPlan } from '../../pipeline/plan.ts';
import type { Table } from '../lake/table.ts';
import type { Progress } from '../lake/table-state.ts';
import type { RunRecord } from '../ledger/records.ts';
import type { Batch } from '../sql/batch.ts';
import type { Workspace } from '../sql/workspace.ts';
import type { ObjectStore } from '../store/object-store.ts';
import type { Arrival } from '../write/modes/write-mode.ts';
import type { Inputs } from './inputs.ts';

/** Rows that can be read only once, and so need never be held. */
export interface BatchStream {
  readonly incoming: Batch;
  /** Once they have been read. False says that they cannot stand, as a file proved unreadable on the way. */
  finish(): Promise<boolean>;
}

/** One step's worth of input. */
export interface SourceRead extends Pick<Arrival, 'ties' | 'whole' | 'snapshotDates'> {
  readonly incoming: Batch;
  /** More rows, in the same columns. `incoming` is complete only when these are finished. */
  readonly stream?: BatchStream;
  /** What will have been consumed once this batch is committed. */
  readonly progress: Progress;
  readonly done: boolean;
  /** Whether it consumed nothing at all, so that there is nothing to record. */
  readonly idle: boolean;
  /** Whether it restates every row that the source ever gave, and so replaces the quarantine. */
  readonly restates?: boolean;
  /** In a backfill, set when the source shows no sign of being able to give the past again. */
  readonly presentOnly?: boolean;
  /** Where its rows came from, for those that have no file. */
  readonly origin: string;
  /** The keys of the landing files that it consumes. */
  readonly files?: readonly string[];
  /** Files whose earlier rows leave the table in the same commit. */
  readonly retractedFiles?: readonly string[];
  /** Unreadable files. Each is one row of the quarantine, and does not count against the threshold. */
  readonly filesSetAside?: number;
}

/** Where an entity's rows come from. Each method is given what the table has consumed. */
export interface Source {
  hasNew(consumed: Progress): Promise<boolean>;
  /** Why the rows built so far can no longer stand, if they cannot. */
  reasonToRebuild(consumed: Progress): Promise<string | undefined>;
  /** Inputs that were consumed, and that a rebuild could not read again. */
  lostInputs(consumed: Progress): Promise<string[]>;
  /** The next batch. A backfill reads old inputs again, and `upTo` says where those end. */
  next(consumed: Progress, upTo?: Progress, mayStream?: boolean): Promise<SourceRead>;
}

/** What a source is given. */
export interface SourceContext {
  readonly entity: EntityPlan;
  readonly run: RunRecord;
  /** The logical time of this load. */
  readonly asOf: string;
  readonly table: Table;
  /** The table that readers see. It is another only in validate mode. */
  readonly realTable: Table;
  readonly workspace: Workspace;
  readonly landing: ObjectStore;
  readonly inputs: Inputs;
  readonly code: CodeContext;
  /** The user's own definition, which holds the functions. */
  readonly definition: () => Promise<PipelineDefinition>;
  readonly info: (message: string) => void;
  /** Also reaches the run's summary. */
  readonly warn: (message: string) => void;
}

export async function declarationOf<Entity>(context: SourceContext): Promise<Entity> {
  const { layer, name } = splitKey(context.entity.key);
  return (await context.definition())[layer]?.[name] as Entity;
}
