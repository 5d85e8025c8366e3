export type { QueryOptions } from '../ops/query.ts';
export type { EntitySummary, RunSummary } from '../pipeline/summary.ts';
export { type PipelineRun, type RunPipelineOptions, runPipeline } from './run-pipeline.ts';
