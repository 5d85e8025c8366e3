// What travels between states. It is names and counts only: never rows, file lists or stacks.

import type { NodeKey } from './names.ts';
import type { PlanNode } from './plan.ts';

/** The Task states, each served by the handler of the same name. */
export const HANDLER_NAMES = [
  'StartRun',
  'PlanWave',
  'Process',
  'Settle',
  'Report',
  'Gate',
] as const;
export type HandlerName = (typeof HANDLER_NAMES)[number];

/** The error with which Process asks its state's retrier for the next attempt. */
export const ATTEMPT_FAILED = 'EntityAttemptFailed';

/** Lambda's own ceiling on one call. */
export const LAMBDA_TIMEOUT_SECONDS = 900;

/** The part of `$$.Execution` that identifies a pass. */
export interface Execution {
  readonly Id: string;
  readonly Name: string;
  /** Absent on Step Functions Local. */
  readonly RedriveCount?: number;
}

/** What every handler receives: its execution, and its state's input. */
export interface TaskEvent<State> {
  readonly execution: Execution;
  readonly state: State;
}

export interface RunState {
  readonly runId: string;
}

/** A pass that meets state planned by an earlier pass drops it and plans again. */
export interface PlannedState extends RunState {
  readonly pass: number;
}

export interface WaveState extends PlannedState {
  readonly workLeft: boolean;
  readonly items: readonly WorkItem[];
  readonly progress?: PassProgress;
  /** The execution in which the pass goes on, when this one's history is nearly full. */
  readonly continuedIn?: string;
}

/** Sets of the roster's entities, each as a hexadecimal number with a bit per entity. */
export interface PassProgress {
  readonly settled: string;
  readonly handedOut: string;
}

/** After a Map, PlanWave gets its own last answer. */
export type PlanWaveInput = RunState & Partial<WaveState>;

/** The input of an execution that goes on with another's pass, under the name `continues`. */
export interface Continuation extends PlannedState {
  readonly from: { readonly executionId: string; readonly redriveCount: number };
  readonly progress: PassProgress;
}

export interface WorkItem extends PlannedState {
  readonly kind: PlanNode['kind'];
  readonly entity: NodeKey;
  /** A hash of what it is being built from, which a later pass checks its checkpoint against. */
  readonly basis: string;
  /** Picks the Process state whose retrier matches the entity's policy. */
  readonly policy: string;
  /** The attempt during which the Process state was entered. */
  readonly attempt: number;
  /** The Task's own timeout: a backstop behind the worker's deadline. */
  readonly timeoutSeconds: number;
  readonly next: 'more' | 'wait' | 'done';
  readonly waitSeconds: number;
  /** The history events that it has reserved and not used. Below zero, it is to leave the Map. */
  readonly credit: number;
}

export interface ProcessEvent extends TaskEvent<WorkItem> {
  /** The policy of this state's retrier, if it has one. */
  readonly retrier?: string;
}

export interface CaughtItem extends WorkItem {
  readonly caught: { readonly Error: string; readonly Cause?: string | null };
}

export interface GateState extends RunState {
  readonly again: boolean;
}

export interface StartedState extends PlanWaveInput {
  /** False when a trigger needed no run of its own. `why` then says so, in the execution's output. */
  readonly started: boolean;
  readonly why?: string;
}

/** What started an execution, when it was not a person. It comes beside the run's options. */
export interface Trigger {
  /** `landing`, `poll`, or `schedule:` and a schedule's name. */
  readonly source: string;
  /** The same for each delivery of one tick. */
  readonly id: string;
  /** When the latest of the files landed. */
  readonly landedAt?: string;
  /** When a poll is due. The execution waits until then. */
  readonly notBefore?: string;
}

export const LANDING_SOURCE = 'landing';
