// What the ledger knows of one export. Only the attempt that claimed the record last may change it.
import { PipelineExecutionError } from '../../../pipeline/errors.ts';
import type { NodeKey } from '../../../pipeline/names.ts';
import type { ExportReport } from '../../../pipeline/summary.ts';
import type { Column, DataFile } from '../../lake/delta-actions.ts';
import type { LogVersion, Position } from '../../lake/table-state.ts';
import { type Ledger, type LedgerKey, update } from '../../ledger/ledger.ts';
import type { StepRequest } from '../../protocol/step.ts';

/** One version of a table, as one definition of the export shows it. */
export interface Exported {
  readonly position: Position;
  readonly at: LogVersion;
  /** The number that the target is told. */
  readonly version: number;
  /** A hash of the options that decide what the target gets. */
  readonly definition: string;
  /** A hash of the columns, with their types. */
  readonly shape: string;
}

/** The keys that a function's target holds: those whose weights in these files add up to 1. */
export interface KeyLog {
  readonly columns: readonly Column[];
  readonly files: readonly DataFile[];
}

/** The changes that bring a function's target to one version. They are stored before the first batch. */
export interface Delivery {
  readonly of: Exported;
  readonly columns: readonly Column[];
  readonly files: readonly DataFile[];
  readonly size: number;
  /** How many of the changes are acknowledged. */
  readonly done: number;
  /** How many of them are deletes, which come first. */
  readonly deletes: number;
  /** Whether it states the whole table, and not what differs from an earlier version. */
  readonly isWhole: boolean;
  /** Whether the upserts are all the rows that the target is to hold. */
  readonly bringsAllRows: boolean;
  /** The target's keys once all of them are. */
  readonly keys: KeyLog;
}

export interface ExportRecord {
  /** Rises with each claim. */
  readonly fencingToken: number;
  readonly owner: { readonly runId: string; readonly pass: number; readonly attempt: number };
  /** What the function has acknowledged whole. */
  readonly acknowledged?: { readonly of: Exported; readonly keys: KeyLog };
  readonly pending?: Delivery;
  /** The export's own `version` when the latest delivery began. */
  readonly targetVersion?: string | number;
  /** A hash of what its `targetId` gave then. */
  readonly targetId?: string;
  /** The keys that former targets may still hold, in one log for each key that the export has had. */
  readonly leftBehind?: readonly KeyLog[];
  /** The token of the latest batch that the function acknowledged. */
  readonly acknowledgedToken?: number;
  /** A hash of the function's text when the target was last up to date. */
  readonly codeHash?: string;
  /** The latest full refresh that began a delivery or wrote the file. */
  readonly refreshedBy?: string;
  /** The file that was published last. */
  readonly written?: { readonly of: Exported; readonly tag: string };
  /** A file that an attempt may yet publish. */
  readonly staged?: { readonly key: string; readonly location: string; readonly id: string };
  /** What the latest run that exported anything has done, in all its steps and passes. */
  readonly work?: { readonly runId: string; readonly report: ExportReport };
}

function keyOf(node: NodeKey): LedgerKey {
  return { partition: node.replace(':', '#'), id: 'state' };
}

export async function readExportRecord(
  ledger: Ledger,
  node: NodeKey,
): Promise<ExportRecord | undefined> {
  return (await ledger.get<ExportRecord>(keyOf(node)))?.value;
}

export function workOf(record: ExportRecord | undefined, runId: string): ExportReport | undefined {
  return record?.work?.runId === runId ? record.work.report : undefined;
}

/** Whether a full refresh has yet to begin the export anew. */
export function awaitsRefresh(
  record: ExportRecord | undefined,
  { mode, runId }: StepRequest['run'],
): boolean {
  return mode === 'full-refresh' && record?.refreshedBy !== runId;
}

/** It follows the clock, so that a target's stored token is also passed after the ledger was deleted. */
export function nextToken(record: ExportRecord | undefined): number {
  return Math.max((record?.fencingToken ?? 0) + 1, Date.now());
}

type Claimant = Pick<StepRequest, 'entity' | 'pass' | 'attempt'> & {
  readonly run: { readonly runId: string };
};

/** One step's right to change the record, until a later claim takes it. */
export class Claim {
  private constructor(
    private readonly ledger: Ledger,
    private readonly node: NodeKey,
    private current: ExportRecord,
  ) {}

  /** Gives nothing if a later attempt of the same run has begun. */
  static async take(
    ledger: Ledger,
    { entity, run: { runId }, pass, attempt }: Claimant,
  ): Promise<Claim | undefined> {
    const isOvertaken = ({ owner }: ExportRecord): boolean =>
      owner.runId === runId && (owner.pass - pass || owner.attempt - attempt) > 0;
    const record = (await update<ExportRecord>(ledger, keyOf(entity), (before) =>
      before && isOvertaken(before)
        ? undefined
        : { ...before, fencingToken: nextToken(before), owner: { runId, pass, attempt } },
    )) as ExportRecord;
    return isOvertaken(record) ? undefined : new Claim(ledger, entity, record);
  }

  get record(): ExportRecord {
    return this.current;
  }

  async save(change: Partial<ExportRecord>): Promise<void> {
    const next = { ...this.current, ...change };
    await update<ExportRecord>(this.ledger, keyOf(this.node), (stored) => {
      if (stored?.fencingToken === this.current.fencingToken) return next;
      throw new PipelineExecutionError('Another attempt has taken this export over.', {
        suggestion: 'It goes on from where this one stopped.',
      });
    });
    this.current = next;
  }
}
