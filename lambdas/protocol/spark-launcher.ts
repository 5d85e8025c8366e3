/** What a launcher needs in order to find a job. */
export interface JobAddress {
  /** Unique to the job. It is recorded before the job starts. */
  readonly id: string;
  /** The path or URL of the job's own folder, with no slash at its end. */
  readonly folder: string;
  /** The launcher's name for it, once it has started. */
  readonly handle?: string;
}

export interface JobRequest extends JobAddress {
  readonly name: string;
  readonly conf: Readonly<Record<string, string>>;
  readonly timeoutMinutes?: number;
}

/** What starts Spark jobs: `spark-submit`, or EMR Serverless. */
export interface SparkLauncher {
  /** The local path of `driver.py`. */
  readonly driver: string;
  /**
   * Whether `start` is idempotent for an id. If it is not, a start that may have happened is never
   * repeated.
   */
  readonly startsOnce: boolean;
  /** Gives the handle. */
  start(job: JobRequest): Promise<string>;
  /** Undefined where it cannot tell, as for a job that another process started. */
  describe(job: JobAddress): Promise<'running' | { readonly ended: string } | undefined>;
  cancel(job: JobAddress): Promise<void>;
}

/** In a job's folder. The underscore keeps other Delta tools away from them. */
export const JOB_FILES = {
  driver: '_job/driver.py',
  spec: '_job/spec.json',
  /** The supervisor writes here the time until which the job may run. */
  lease: '_job/lease.json',
  /** The job writes its heartbeat here. */
  alive: '_job/alive.json',
  result: '_job/result.json',
} as const;
