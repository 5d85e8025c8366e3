import { isDeepStrictEqual } from 'node:util';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { completeId, requireId } from '../../pipeline/id-prefix.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { isSameOwner } from './lease.ts';
import {
  createOnce,
  type Ledger,
  type LedgerKey,
  type ListOptions,
  listValues,
  PIPELINE_PARTITION,
  sortable,
  update,
} from './ledger.ts';
import type {
  AttemptFailure,
  AttemptStart,
  Note,
  Outcome,
  PassOwner,
  PassRecord,
  ReportRecord,
  RosterEntry,
  RunRecord,
} from './records.ts';

// An entry takes at most 150 bytes, and an item 400 KB.
const ROSTER_ENTRIES_PER_RECORD = 2000;
// No run id is this long, and a much longer text would not fit in a ledger key.
const LONGEST_ID = 100;
// This many entries of the index of runs fit in one page of a DynamoDB query.
const RUNS_SEARCHED_BY_PREFIX = 1000;

/** The records of one run, which share a partition. */
export class RunRecords {
  private readonly partition: string;

  constructor(
    readonly ledger: Ledger,
    readonly runId: string,
  ) {
    this.partition = `run#${runId}`;
  }

  /** Opens the run that a person names: by its id, by a unique prefix of its id, or as `last`. */
  static async find(ledger: Ledger, given: string): Promise<RunRecords> {
    requireId('run', given);
    const exact = new RunRecords(ledger, given.slice(0, LONGEST_ID));
    if (given === 'last') return RunRecords.open(ledger, given);
    if (await ledger.get(exact.key('run'))) return exact;
    return RunRecords.open(ledger, completeId('run', given, await runsToSearch(ledger, given)));
  }

  /**
   * Opens the run with exactly this id, or the latest one for `last`. An execution's input is read
   * this way, because a prefix could name other runs by the time that the input is read again.
   */
  static async open(ledger: Ledger, idOrLast: string): Promise<RunRecords> {
    const runId = idOrLast === 'last' ? (await listRuns(ledger, 1))[0] : idOrLast;
    if (runId === undefined) {
      throw new PipelineConfigurationError('The pipeline has not run yet.', {
        suggestion: 'Start with steplake run.',
      });
    }
    const records = new RunRecords(ledger, runId.slice(0, LONGEST_ID));
    await records.run();
    return records;
  }

  key(id: string): LedgerKey {
    return { partition: this.partition, id };
  }

  async run(): Promise<RunRecord> {
    const record = await this.ledger.get<RunRecord>(this.key('run'));
    if (record) return record.value;
    throw new PipelineConfigurationError(`There is no run ${this.runId}.`, {
      suggestion: 'steplake runs lists them.',
    });
  }

  async createRun(proposed: RunRecord): Promise<RunRecord> {
    const { value: run } = await this.create('run', proposed);
    const index = { partition: PIPELINE_PARTITION, id: `run#${run.startedAt}#${run.runId}` };
    await createOnce(this.ledger, index, { runId: run.runId });
    return run;
  }

  passes(options?: ListOptions): Promise<PassRecord[]> {
    return this.list('pass#', options);
  }

  async latestPass(): Promise<PassRecord | undefined> {
    return (await this.passes({ descending: true, limit: 1 }))[0];
  }

  /** Whether any pass was asked to perform effects. From then on the run owes them. */
  async performsEffects(): Promise<boolean> {
    const [run, passes] = await Promise.all([this.run(), this.passes()]);
    if (run.mode === 'validate') return false;
    return (
      run.performsEffects === true || passes.some(({ options }) => options.performEffects !== false)
    );
  }

  async createPass(pass: PassRecord): Promise<{ value: PassRecord; created: boolean }> {
    return this.create(`pass#${sortable(pass.number)}`, pass);
  }

  /** The pass that an execution is in, or was in until its history was full. */
  async passOf(owner: PassOwner): Promise<PassRecord | undefined> {
    return (await this.passes()).find((pass) => hasOwned(pass, owner));
  }

  async changePass(
    number: number,
    change: (pass: PassRecord) => PassRecord | undefined,
  ): Promise<void> {
    await update<PassRecord>(
      this.ledger,
      this.key(`pass#${sortable(number)}`),
      (pass) => pass && change(pass),
    );
  }

  /**
   * The entities that a pass covers. They are stored, so that old runs can be shown after the plan
   * has changed.
   */
  async roster(pass: number): Promise<RosterEntry[]> {
    const parts = await this.list<{ entries: RosterEntry[] }>(`roster#${sortable(pass)}#`);
    return parts.flatMap(({ entries }) => entries);
  }

  /** Stores a roster, or the part of it past the entries that are stored already. */
  async createRoster(
    pass: number,
    roster: readonly RosterEntry[],
    stored: number = 0,
  ): Promise<void> {
    for (let start = stored; start < roster.length; start += ROSTER_ENTRIES_PER_RECORD) {
      const entries = roster.slice(start, start + ROSTER_ENTRIES_PER_RECORD);
      await this.create(`roster#${sortable(pass)}#${sortable(start)}`, { entries });
    }
  }

  async report(pass: number): Promise<ReportRecord | undefined> {
    return (await this.ledger.get<ReportRecord>(this.key(`report#${sortable(pass)}`)))?.value;
  }

  async hasSucceededSince(pass: number): Promise<boolean> {
    const reports = await this.ledger.list<ReportRecord>(this.partition, 'report#');
    return reports.some(
      ({ id, value }) => id > `report#${sortable(pass)}` && value.status === 'succeeded',
    );
  }

  createReport(pass: number, report: ReportRecord): Promise<{ created: boolean }> {
    return this.create(`report#${sortable(pass)}`, report);
  }

  attemptStarts(pass: number, entity?: NodeKey): Promise<AttemptStart[]> {
    return this.list(`start#${sortable(pass)}#${entity ? `${entity}#` : ''}`);
  }

  createAttemptStart(
    pass: number,
    start: AttemptStart,
  ): Promise<{ value: AttemptStart; created: boolean }> {
    return this.create(`start#${sortable(pass)}#${start.entity}#${sortable(start.attempt)}`, start);
  }

  notes(pass: number): Promise<Note[]> {
    return this.list(`note#${sortable(pass)}#`);
  }

  /** Stores the note, and says whether it differs from the previous one. */
  async setNote(pass: number, note: Note): Promise<boolean> {
    const key = this.key(`note#${sortable(pass)}#${note.entity}`);
    const before = await this.ledger.get<Note>(key);
    return (
      !isDeepStrictEqual(before?.value, note) &&
      this.ledger.compareAndSet(key, before?.revision ?? 0, note)
    );
  }

  attemptFailures(pass: number, entity?: NodeKey): Promise<AttemptFailure[]> {
    return this.list(`failure#${sortable(pass)}#${entity ? `${entity}#` : ''}`);
  }

  async createAttemptFailure(pass: number, failure: AttemptFailure): Promise<AttemptFailure> {
    const id = `failure#${sortable(pass)}#${failure.entity}#${sortable(failure.attempt)}`;
    return (await this.create(id, failure)).value;
  }

  async outcome(pass: number, entity: NodeKey): Promise<Outcome | undefined> {
    const key = this.key(`outcome#${sortable(pass)}#${entity}`);
    return (await this.ledger.get<Outcome>(key))?.value;
  }

  /** The outcomes of one pass, or of all of them with the oldest first. */
  outcomes(pass?: number): Promise<Outcome[]> {
    return this.list(pass === undefined ? 'outcome#' : `outcome#${sortable(pass)}#`);
  }

  createOutcome(outcome: Outcome): Promise<{ value: Outcome; created: boolean }> {
    return this.create(`outcome#${sortable(outcome.pass)}#${outcome.entity}`, outcome);
  }

  private create<Value extends object>(
    id: string,
    value: Value,
  ): Promise<{ value: Value; created: boolean }> {
    return createOnce(this.ledger, this.key(id), value);
  }

  /** The values of the records whose ids begin with a prefix. */
  list<Value>(prefix: string, options?: ListOptions): Promise<Value[]> {
    return listValues(this.ledger, this.partition, prefix, options);
  }
}

export function hasOwned(pass: PassRecord, owner: PassOwner): boolean {
  return [pass, ...(pass.formerOwners ?? [])].some((one) => isSameOwner(one, owner));
}

/**
 * The runs among which a prefix is looked up. The index is ordered by time and not by id, so this
 * reads only the latest runs, and those of the date that the prefix begins with, if it has one.
 */
async function runsToSearch(ledger: Ledger, prefix: string): Promise<string[]> {
  const latest = await listRuns(ledger, RUNS_SEARCHED_BY_PREFIX);
  const date = /^(\d{1,4})(\d{0,2})(\d{0,2})/.exec(prefix)?.slice(1).filter(Boolean).join('-');
  if (!date || latest.length < RUNS_SEARCHED_BY_PREFIX) return latest;
  return [...latest, ...(await listRuns(ledger, RUNS_SEARCHED_BY_PREFIX, date))];
}

/** The ids of the runs, the latest first. `date` keeps those whose start time begins with it. */
export async function listRuns(
  ledger: Ledger,
  limit?: number,
  date: string = '',
): Promise<string[]> {
  const index = await ledger.list<RunRecord>(PIPELINE_PARTITION, `run#${date}`, {
    descending: true,
    limit,
  });
  return index.map(({ value }) => value.runId);
}
