export type { EntitySummary, RunSummary } from '../pipeline/summary.ts';
export type { QueryOptions } from './query.ts';
export { type PipelineRun, type RunPipelineOptions, runPipeline } from './run-pipeline.ts';
