import pMap from 'p-map';
import type {
  AttemptFailure,
  AttemptStart,
  PassRecord,
  RunRecord,
} from '../../lambdas/ledger/records.ts';
import { listRuns, RunRecords } from '../../lambdas/ledger/run-records.ts';
import { RUNS_SEARCHED } from '../../lambdas/run/notify/mended.ts';
import { summarize } from '../../lambdas/run/summarize.ts';
import { isBackfill } from '../../pipeline/run-options.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import type { Deployment } from '../deployment.ts';

export interface ReadPass {
  readonly run: RunRecord;
  /** Absent for a run that was stopped before its first pass was recorded. */
  readonly record?: PassRecord;
  readonly summary: RunSummary;
}

export interface ReadRun {
  readonly run: RunRecord;
  /** The latest first. There is at least one. */
  readonly passes: readonly [ReadPass, ...ReadPass[]];
}

export interface Attempts {
  readonly starts: readonly AttemptStart[];
  readonly failures: readonly AttemptFailure[];
}

export const RUNS_LISTED = 50;
const PARALLEL_READS = 8;

/** Reads runs again and again for little, as it keeps the records that cannot change. */
export class RunReader {
  private runs = new Map<string, RunRecord>();
  private readonly endedPasses = new WeakMap<RunRecord, Map<number, ReadPass>>();

  constructor(private readonly deployment: Deployment) {}

  /**
   * The latest runs, and the older ones that still matter: each full refresh or range backfill,
   * since no ordinary run makes up for one that failed, and any others until `isEnough`.
   */
  async history(isEnough: (runs: readonly ReadRun[]) => boolean): Promise<ReadRun[]> {
    const ids = await listRuns(this.deployment.ledger, RUNS_SEARCHED);
    const records = await pMap(ids, (id) => this.recordOf(id), { concurrency: PARALLEL_READS });
    this.runs = new Map(records.map((run) => [run.runId, run]));

    const history: ReadRun[] = [];
    for (let start = 0; start < records.length; start += RUNS_LISTED) {
      const needsAll = start === 0 || !isEnough(history);
      const wanted = records
        .slice(start, start + RUNS_LISTED)
        .filter((run) => needsAll || run.mode === 'full-refresh' || isBackfill(run));
      history.push(
        ...(await pMap(wanted, (run) => this.read(run), { concurrency: PARALLEL_READS })),
      );
    }
    return history;
  }

  async find(id: string): Promise<ReadRun> {
    const { runId } = await RunRecords.find(this.deployment.ledger, id);
    return this.read(await this.recordOf(runId));
  }

  async attempts({ run, summary }: ReadPass): Promise<Attempts> {
    const records = new RunRecords(this.deployment.ledger, run.runId);
    return {
      starts: await records.attemptStarts(summary.pass),
      failures: await records.attemptFailures(summary.pass),
    };
  }

  private async recordOf(runId: string): Promise<RunRecord> {
    return this.runs.get(runId) ?? new RunRecords(this.deployment.ledger, runId).run();
  }

  private async read(run: RunRecord): Promise<ReadRun> {
    const records = new RunRecords(this.deployment.ledger, run.runId);
    const ended = this.endedPasses.get(run) ?? new Map<number, ReadPass>();
    this.endedPasses.set(run, ended);
    const readPass = async (record: PassRecord | undefined): Promise<ReadPass> => {
      const known = record && ended.get(record.number);
      if (known) return known;
      const pass = { run, record, summary: await summarize(records, this.deployment, record) };
      // Without a report, the status is the execution's, which may be in the middle of a handover.
      if (record && pass.summary.status !== 'running' && (await records.report(record.number)))
        ended.set(record.number, pass);
      return pass;
    };
    const [latest, ...earlier] = await records.passes({ descending: true });
    return { run, passes: [await readPass(latest), ...(await Promise.all(earlier.map(readPass)))] };
  }
}
