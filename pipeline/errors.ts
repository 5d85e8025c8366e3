export interface ErrorDetails {
  /** What to do about it. It is appended to the message, so it shows wherever the message does. */
  readonly suggestion?: string;
  readonly context?: Readonly<Record<string, unknown>>;
  readonly cause?: unknown;
}

abstract class PipelineError extends Error {
  readonly suggestion: string | undefined;
  readonly context: Readonly<Record<string, unknown>>;

  constructor(problem: string, details: ErrorDetails = {}) {
    const separator = problem.includes('\n') ? '\n' : ' ';
    const message = details.suggestion ? problem + separator + details.suggestion : problem;
    super(message, details.cause === undefined ? {} : { cause: details.cause });
    this.name = new.target.name;
    this.suggestion = details.suggestion;
    this.context = details.context ?? {};
    // The stack's first line was written before the name was set.
    Error.captureStackTrace(this, new.target);
  }
}

/** The pipeline, or the way it was called, is wrong. Nothing ran. */
export class PipelineConfigurationError extends PipelineError {}

/** Something went wrong while a pipeline ran. */
export class PipelineExecutionError extends PipelineError {}

// A registered symbol, unlike `instanceof`, holds between two copies of this package.
const PERMANENT = Symbol.for('steplake.permanent');

/** A failure that another attempt cannot fix. It is not retried, and the breaker ignores it. */
export class PermanentError extends PipelineExecutionError {}

for (const type of [PermanentError, PipelineConfigurationError]) {
  Object.defineProperty(type.prototype, PERMANENT, { value: true });
}

export function isPermanent(error: unknown): boolean {
  return error instanceof Object && PERMANENT in error;
}

/** Too few of a step's rows passed the rules. */
export class QualityThresholdError extends PermanentError {}

/** A table rule does not hold for what would have been published. */
export class TableRuleError extends PermanentError {}

/** A check found offending rows in the published tables. */
export class CheckFailedError extends PermanentError {}

/** The incoming columns differ from the declared or stored ones. */
export class SchemaMismatchError extends PermanentError {}

/** A landing file cannot be read at all. */
export class UnreadableFileError extends PermanentError {}

/** DuckDB refused a query. */
export class SqlError extends PermanentError {}

/** Different rows share a key, and nothing says which is the later. */
export class AmbiguousKeyError extends PermanentError {}

/** The write would destroy data that the user has not agreed to lose. */
export class UnsafeWriteError extends PermanentError {}

/** An attempt ran past its deadline and was stopped. */
export class EntityTimeoutError extends PipelineExecutionError {}

/** The run reached its deadline while the attempt was under way. */
export class RunTimeoutError extends PipelineExecutionError {}

/** The process that ran an attempt ended without an answer. */
export class WorkerCrashError extends PipelineExecutionError {}

/** Another run of the pipeline holds the lease. */
export class RunInProgressError extends PipelineExecutionError {}

/** Fails the execution of a run that left work undone, so that it can be redriven. */
export class PipelineIncomplete extends PipelineExecutionError {}

/** Throw it from an effect when the call may or may not have taken place. */
export class AmbiguousEffectError extends PipelineExecutionError {}

/** Some of an effect's keys have failed, and only a person can say what becomes of them. */
export class EffectsWaitingError extends PermanentError {}

/** A dependency has failed so often that it is not being called for a while. */
export class CircuitOpenError extends PipelineExecutionError {}

/** A table's latest data is older than its `freshness` allows. */
export class StaleDataError extends PermanentError {}

/** The engine that ran an attempt stopped sending heartbeats. */
export class EngineLostError extends PipelineExecutionError {}

/** An entity lost more engines than its `failover.retries` allows. */
export class FailoverExhaustedError extends PermanentError {}

/** A Spark job ended without a result. */
export class SparkJobError extends PipelineExecutionError {}

/** The remedy for a step that meets one of Lambda's ceilings. */
export const USE_AN_ENGINE = 'To run it on a larger machine, give it labels: see docs/engines.md.';
