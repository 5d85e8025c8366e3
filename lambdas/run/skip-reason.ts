// Whether a pass makes an attempt at a node. These are pure functions.
import { fingerprint } from '../../pipeline/fingerprint.ts';
import type { NodeKey } from '../../pipeline/names.ts';
import { type Bindings, withParams } from '../../pipeline/params.ts';
import type { PlanNode } from '../../pipeline/plan.ts';
import type { RunMode } from '../../pipeline/run-options.ts';
import { isComplete, type SkipReason } from '../../pipeline/summary.ts';
import type { Outcome } from '../ledger/records.ts';
import { breakerCause, DEADLINE_CAUSE } from './outcomes.ts';

export interface SkipFacts {
  readonly mode: RunMode;
  /** The outcomes of the node's selected predecessors in this pass. */
  readonly upstream: readonly Outcome[];
  /** The node's outcome in the latest earlier pass that made an attempt. */
  readonly earlier?: Outcome;
  readonly inputsHash: string;
  /** When tables were last restored or dropped. */
  readonly restoredAt?: string;
  readonly breakerOpenedBy?: readonly NodeKey[];
  readonly isPastDeadline: boolean;
}

export function reasonToSkip(
  node: PlanNode,
  facts: SkipFacts,
): { reason: SkipReason; cause: string } | undefined {
  if (!node.enabled) return { reason: 'disabled', cause: 'it is declared with enabled: false' };
  const blocker =
    node.onUpstreamFailure === 'skip' &&
    facts.upstream.find((outcome) => outcome.entity !== node.after && blocks(outcome, facts.mode));
  if (blocker) return { reason: 'upstream', cause: upstreamCause(blocker) };
  // A task has no checkpoint: it keeps records of its own, and may have more to do by now.
  if (node.kind === 'entity' && hasCheckpoint(facts))
    return { reason: 'checkpoint', cause: 'an earlier pass of this run finished it' };
  if (facts.breakerOpenedBy)
    return { reason: 'breaker', cause: breakerCause(facts.breakerOpenedBy) };
  return facts.isPastDeadline ? { reason: 'deadline', cause: DEADLINE_CAUSE } : undefined;
}

/** Changes when the node's definition or the rows of its predecessors do. */
export function inputsHashOf(
  node: PlanNode,
  bindings: Bindings,
  upstream: readonly Outcome[],
): string {
  return fingerprint([
    node.kind === 'entity' && withParams(node, bindings).definitionHash,
    upstream.map((outcome) => [outcome.entity, isComplete(outcome), outcome.dataVersion]),
  ]);
}

function blocks(upstream: Outcome, mode: RunMode): boolean {
  // The breaker and the deadline skip the dependant too, and are the better reason to give.
  const passStopped = upstream.reason === 'breaker' || upstream.reason === 'deadline';
  if (isComplete(upstream) || (passStopped && upstream.status === 'skipped')) return false;
  // Validate mode carries on with the passing rows of an entity that missed its threshold.
  return !(mode === 'validate' && upstream.dataVersion);
}

/** Validate mode has no checkpoints, because its tables are deleted after each pass. */
function hasCheckpoint({ mode, earlier, inputsHash, restoredAt = '' }: SkipFacts): boolean {
  return (
    mode !== 'validate' &&
    earlier !== undefined &&
    isComplete(earlier) &&
    earlier.basis === inputsHash &&
    earlier.finishedAt > restoredAt
  );
}

function upstreamCause({ entity, status, cause }: Outcome): string {
  return status === 'failed' ? `${entity} failed` : (cause as string);
}
