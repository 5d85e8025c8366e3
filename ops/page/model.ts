// What the page is sent. It is plain JSON, and holds no sensitive value.

import type { Severity } from '../../pipeline/definition.ts';
import type { ErrorRecord } from '../../pipeline/error-record.ts';
import type { HealthReport, TableFreshness } from '../../pipeline/health.ts';
import type { EntityKey, NodeKey } from '../../pipeline/names.ts';
import type { RowCounts, RunStatus } from '../../pipeline/summary.ts';
import type { CircuitView } from '../circuits.ts';
import type { EffectView } from '../effect-views.ts';
import type { EngineView } from '../engine-list.ts';
import type { HandoffView } from '../handoffs.ts';
import type { SourceSeries, Span } from '../source-series.ts';

export type Tone = 'good' | 'busy' | 'warning' | 'bad' | 'neutral';

/** A state in words. The tone only repeats what the words say. */
export interface Status {
  readonly tone: Tone;
  readonly text: string;
}

export interface NextStep {
  readonly why: string;
  readonly command?: string;
}

export interface Attention {
  /** A note asks for nothing, and leaves the pipeline's status as it is. */
  readonly level: 'error' | 'warning' | 'note';
  readonly title: string;
  readonly details: readonly string[];
  readonly error?: ErrorRecord;
  readonly steps: readonly NextStep[];
  /** The nodes that it is about. */
  readonly nodes?: readonly NodeKey[];
  readonly runId?: string;
  /** The view that says more. */
  readonly view?: 'feeds' | 'effects' | 'engines';
}

/** A table, a view or a task. */
export interface PageNode {
  readonly key: NodeKey;
  /** Its write mode, `view`, or its kind of task. */
  readonly kind: string;
  readonly description?: string;
  readonly tags: readonly string[];
  readonly inputs: readonly NodeKey[];
  readonly status: Status;
  /** The latest run that did its work or failed at it. Trial runs and resumes' skips are passed over. */
  readonly outcome?: { readonly status: Status; readonly runId: string; readonly at: string };
  readonly rows?: number;
  readonly quarantined?: number;
  readonly freshness?: TableFreshness;
}

export interface RunLine {
  readonly runId: string;
  readonly status: Status;
  /** Its mode, and what it was limited to. */
  readonly scope: string;
  readonly isTrial: boolean;
  readonly startedAt: string;
  /** Of all its passes together. */
  readonly seconds: number;
  readonly passes: readonly RunStatus[];
  readonly counts: RowCounts;
}

/** All that the overview, the graph and the list of runs show. */
export interface PageState {
  readonly name: string;
  /** Absent for the default stage. */
  readonly stage?: string;
  /** The flags that point a command at this pipeline. */
  readonly flags: string;
  readonly readAt: string;
  /** Why the pipeline's definition cannot be read at present. */
  readonly problem?: string;
  readonly status: Status;
  readonly attention: readonly Attention[];
  readonly nodes: readonly PageNode[];
  /** The latest first. */
  readonly runs: readonly RunLine[];
  readonly views: readonly NonNullable<Attention['view']>[];
}

export interface AttemptLine {
  readonly number: number;
  readonly startedAt: string;
  readonly finishedAt?: string;
  readonly error?: ErrorRecord;
}

export interface WorkLine {
  readonly key: NodeKey;
  readonly status: Status;
  /** Why it was skipped or waits, or what a task did. */
  readonly note?: string;
  /** What the run has done to its table up to this pass. Absent where this pass made no attempt. */
  readonly counts?: RowCounts;
  readonly seconds?: number;
  readonly attempts: readonly AttemptLine[];
  /** An error that is not one of the attempts'. */
  readonly error?: ErrorRecord;
  readonly warnings: readonly string[];
}

export interface PassView {
  readonly number: number;
  readonly status: Status;
  readonly startedAt: string;
  readonly seconds: number;
  readonly error?: ErrorRecord;
  readonly note?: string;
  readonly work: readonly WorkLine[];
}

export interface RunView extends Omit<RunLine, 'passes'> {
  readonly asOf: string;
  /** The latest first. */
  readonly passes: readonly PassView[];
}

export interface ColumnView {
  readonly name: string;
  readonly type?: string;
  readonly description?: string;
  readonly sensitive: boolean;
  /** As `layer.table.column`, the nearest first. */
  readonly upstream: readonly string[];
  readonly downstream: readonly string[];
}

export interface RuleView {
  readonly name: string;
  readonly sql: string;
  readonly severity: Severity;
  readonly checks: 'each row' | 'the table';
}

/** What one run did to one node. */
export interface HistoryPoint extends RowCounts {
  readonly runId: string;
  readonly at: string;
  readonly status: Status;
  readonly seconds: number;
  readonly bytesFetched: number;
  /** How it was brought up to date, and why. */
  readonly how: string;
}

export interface SampleValue {
  readonly name: string;
  readonly text: string | null;
  readonly fails: boolean;
}

export interface QuarantineGroup {
  readonly reason: string;
  readonly rows: number;
  readonly samples: readonly (readonly SampleValue[])[];
}

export interface NodeView {
  readonly key: NodeKey;
  /** Its declared options, each as a label and a text. */
  readonly facts: readonly (readonly [string, string])[];
  readonly sql?: string;
  readonly columns: readonly ColumnView[];
  /** Why its columns' lineage is only assumed. */
  readonly assumed?: string;
  readonly rules: readonly RuleView[];
  /** The latest first. */
  readonly history: readonly HistoryPoint[];
  readonly quarantine: readonly QuarantineGroup[];
  /** The parts that could not be read. */
  readonly problems: readonly string[];
}

export interface FeedsView {
  readonly from: EntityKey;
  readonly health: HealthReport;
  readonly readings?: { readonly span: Span; readonly series: readonly SourceSeries[] };
}

export interface EffectsView {
  readonly tallies: readonly { effect: NodeKey; status: EffectView['status']; keys: number }[];
  /** The first of the keys that are not settled. */
  readonly keys: readonly EffectView[];
  readonly unsettled: number;
  readonly problems: readonly string[];
  readonly circuits: readonly CircuitView[];
  readonly handoffs: readonly HandoffView[];
}

export interface EnginesView {
  readonly engines: readonly EngineView[];
  readonly placed: readonly { key: EntityKey; labels: readonly string[] }[];
}

/** What the page can ask for, by path. */
export interface Resources {
  readonly state: PageState;
  readonly feeds: FeedsView;
  readonly effects: EffectsView;
  readonly engines: EnginesView;
  readonly [node: `nodes/${string}`]: NodeView;
  readonly [run: `runs/${string}`]: RunView;
}
