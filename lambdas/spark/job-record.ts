import type { EntityKey } from '../../pipeline/names.ts';
import { type Ledger, type LedgerKey, sortable, update } from '../ledger/ledger.ts';
import { RunRecords } from '../ledger/run-records.ts';
import { JOB_FILES, type JobAddress, type SparkLauncher } from '../protocol/spark-launcher.ts';
import type { ObjectStore } from '../store/object-store.ts';

/** A job's identity and status. It is written before the job starts. */
export interface JobRecord extends JobAddress {
  /** The key prefix of the job's folder, in the table's store. */
  readonly prefix: string;
  /** The hash of the job's inputs. A job whose inputs have changed since is not reused. */
  readonly basis: string;
  /** The table's version when it began. */
  readonly baseVersion: number;
  readonly createdAt: number;
  readonly timeoutMinutes?: number;
  /** Set just before the start, which may then or may not have taken place. */
  readonly launchedAt?: number;
  readonly supervisedAt: number;
  /** The turns of the engines that have supervised it. */
  readonly turns: readonly number[];
  /** Why it will never be published. */
  readonly givenUp?: string;
}

export interface AttemptId {
  readonly runId: string;
  readonly pass: number;
  readonly entity: EntityKey;
  readonly attempt: number;
}

/** The jobs of one attempt. Only the latest can still be published. */
export class Jobs {
  private readonly prefix: LedgerKey;

  constructor(
    private readonly ledger: Ledger,
    { runId, pass, entity, attempt }: AttemptId,
    /** The store of the entity's table. */
    readonly store: ObjectStore,
    private readonly launcher: SparkLauncher | undefined,
  ) {
    this.prefix = new RunRecords(ledger, runId).key(
      `job#${sortable(pass)}#${entity}#${sortable(attempt)}#`,
    );
  }

  async latest(): Promise<{ number: number; job?: JobRecord }> {
    const all = await this.ledger.list<JobRecord>(this.prefix.partition, this.prefix.id);
    return { number: all.length, job: all.at(-1)?.value };
  }

  /** A job that has been given up never changes again. */
  async change(
    number: number,
    change: (job: JobRecord | undefined) => JobRecord | undefined,
  ): Promise<JobRecord> {
    const key = { ...this.prefix, id: this.prefix.id + sortable(number) };
    return (await update<JobRecord>(this.ledger, key, (job) =>
      job?.givenUp ? undefined : change(job),
    )) as JobRecord;
  }

  lease({ prefix }: JobRecord, until: number): Promise<void> {
    return this.store.put(prefix + JOB_FILES.lease, JSON.stringify({ until }));
  }

  /** Prevents the job from being published, and then stops it. */
  async giveUp(number: number, why: string): Promise<void> {
    const job = await this.change(number, (current) => current && { ...current, givenUp: why });
    await this.lease(job, 0);
    await this.launcher?.cancel(job);
  }

  async giveUpLatest(why: string): Promise<void> {
    const { number, job } = await this.latest();
    if (job) await this.giveUp(number, why);
  }
}
