import * as z from 'zod';
import { LAYERS, type Layer } from './names.ts';
import type { GivenParams } from './params.ts';
import { instant } from './schema/instant.ts';
import { validate } from './schema/validate.ts';
import {
  attempts,
  consecutiveFailures,
  text,
  timeoutMinutes,
  waitSeconds,
} from './schema/values.ts';

export const RUN_MODES = ['incremental', 'initial', 'full-refresh', 'validate'] as const;
export type RunMode = (typeof RUN_MODES)[number];

/** What a run is about. It holds for every pass of the run. */
export interface RunScope {
  readonly layers?: readonly Layer[];
  /**
   * Each is `name`, `layer:name`, a wildcard like `stg_*`, `tag:NAME` or `changed`. A `+` before it
   * adds all upstream, and one after it all downstream.
   */
  readonly select?: readonly string[];
  /** Taken out of the selection. They are written as in `select`. */
  readonly exclude?: readonly string[];
  /** Values for the pipeline's `params`. Locally, `stage` picks the stage. */
  readonly params?: GivenParams;
  /** @default 'incremental' */
  readonly mode?: RunMode;
  /** The logical time, which SQL's clock functions give. @default the start of the run */
  readonly asOf?: string;
  /** Another local stage, from which the inputs that are not selected are read. */
  readonly defer?: string;
  /** The same for the pipeline that is deployed in a stack. */
  readonly deferStack?: string;
  /** The start of a range to reprocess. In a deferred run, the range limits what is read. */
  readonly from?: string;
  /** The end of that range: a date is its last day, and a time is the first instant after it. */
  readonly to?: string;
  /** What the run's handoffs carry. @default that of the handoff which the run took, else its id */
  readonly correlationId?: string;
}

/** How one execution goes about it. A resume chooses these anew, but for `performEffects`. */
export interface PassOptions {
  readonly retryAttempts?: number;
  readonly retryBaseWaitSeconds?: number;
  readonly entityTimeoutMinutes?: number;
  readonly runTimeoutMinutes?: number;
  readonly maxConsecutiveFailures?: number;
  /** Entities that publish their passing rows however few they are. */
  readonly acceptBelowThreshold?: readonly string[];
  /** Allows a write that loses rows for good, exceeds `maxDeleteRatio`, or empties a table. */
  readonly force?: boolean;
  /**
   * Without it, effects are only listed.
   * @default true on AWS, and in a resume of a run that performed effects; otherwise false
   */
  readonly performEffects?: boolean;
  /** Runs entities that have `labels` in the ordinary worker, with no engine. */
  readonly ignoreLabels?: boolean;
  /**
   * Set by `steplake erase`. The pass is not stopped by `maxDeleteRatio`, and it builds these
   * entities from nothing. That command has made sure that they lose only what may go.
   */
  readonly erasure?: { readonly rebuild: readonly string[] };
}

/** The options of `steplake run`, which are also the state machine's input. */
export interface RunOptions extends RunScope, PassOptions {
  /** The id of a run to go on with, or `last`. */
  readonly resume?: string;
}

function listOf<Item extends z.ZodType>(item: Item) {
  const list = z.array(item).min(1, { error: 'name at least one' });
  return z.preprocess((value) => (typeof value === 'string' ? value.split(',') : value), list);
}

const runOptionsSchema = z
  .strictObject({
    resume: text,
    layers: listOf(z.enum(LAYERS)),
    select: listOf(text),
    exclude: listOf(text),
    params: z.record(
      z.string(),
      z.union([z.string(), z.number(), z.boolean()], {
        error: 'give a string, a number or a boolean',
      }),
    ),
    mode: z.enum(RUN_MODES),
    asOf: instant(),
    defer: text,
    deferStack: text,
    from: instant(),
    to: instant('end'),
    retryAttempts: attempts,
    retryBaseWaitSeconds: waitSeconds,
    entityTimeoutMinutes: timeoutMinutes,
    runTimeoutMinutes: timeoutMinutes,
    maxConsecutiveFailures: consecutiveFailures,
    acceptBelowThreshold: listOf(text),
    force: z.boolean(),
    performEffects: z.boolean(),
    ignoreLabels: z.boolean(),
    erasure: z.strictObject({ rebuild: z.array(text) }),
    correlationId: text.max(200, { error: 'give at most 200 characters' }),
  })
  .partial()
  .superRefine(({ from, to, defer, deferStack, mode = 'incremental' }, context) => {
    if (defer && deferStack) context.addIssue('defers to a stage and to a stack; drop one of them');
    if (from && to && from >= to) context.addIssue('has an empty range; put from before to');
    if (isBackfill({ from, to, defer, deferStack }) && mode !== 'incremental') {
      context.addIssue(`has a range and the mode ${mode}; drop one of them`);
    }
  });

export function parseRunOptions(input: unknown): RunOptions {
  return validate(runOptionsSchema, input, 'run options');
}

export function splitRunOptions(options: RunOptions): { scope: RunScope; pass: PassOptions } {
  const {
    resume: _resume,
    layers,
    select,
    exclude,
    params,
    mode,
    asOf,
    defer,
    deferStack,
    from,
    to,
    correlationId,
    ...pass
  } = options;
  const selection = { layers, select, exclude, defer, deferStack };
  return { scope: { ...selection, params, mode, asOf, from, to, correlationId }, pass };
}

export function isBackfill({ from, to, defer, deferStack }: RunScope): boolean {
  return (from ?? to) !== undefined && (defer ?? deferStack) === undefined;
}

/** How long maintenance keeps a table's earlier versions, unless it is told otherwise. */
export const DEFAULT_RETENTION_HOURS = 168;
