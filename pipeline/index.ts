export { definePipeline } from './define-pipeline.ts';
export type * from './definition.ts';
export type { ErrorRecord } from './error-record.ts';
export {
  AmbiguousKeyError,
  EntityTimeoutError,
  PermanentError,
  PipelineConfigurationError,
  PipelineExecutionError,
  PipelineIncomplete,
  QualityThresholdError,
  RunInProgressError,
  SchemaMismatchError,
  SqlError,
  TableRuleError,
  UnreadableFileError,
  UnsafeWriteError,
  WorkerCrashError,
} from './errors.ts';
export type { Log, LogEntry } from './log.ts';
export { type RetryCallOptions, retryCall, withRetry } from './retry-call.ts';
export type { RunMode, RunOptions } from './run-options.ts';
export type { EntitySummary, RunSummary } from './summary.ts';
