// A deferred run reads the tables that it does not build from another stage or a deployed stack.

import { PipelineConfigurationError } from './errors.ts';
import { type EntityKey, tableName } from './names.ts';
import { entityOf, type Plan, type PlanNode, sparkOf } from './plan.ts';
import type { RunScope } from './run-options.ts';
import { reselectNodes } from './selection.ts';
import { listSome } from './text.ts';
import { readsOf } from './traits.ts';

// Exports, handoffs and health publish this stage's own tables, or report on them.
const DEFERRING_KINDS: readonly PlanNode['kind'][] = ['entity', 'check', 'effect'];

/** What a run defers to, as messages name it. Undefined for a run that does not defer. */
export function deferredTo({ defer, deferStack }: RunScope): string | undefined {
  if (defer !== undefined) return `stage ${defer}`;
  return deferStack === undefined ? undefined : `stack ${deferStack}`;
}

/** Whether `from` and `to` limit what the run reads. Without a deferral they ask for a backfill. */
export function limitsReads(scope: RunScope): boolean {
  return deferredTo(scope) !== undefined && (scope.from ?? scope.to) !== undefined;
}

/** The inputs that a node of the run reads from elsewhere. */
export function deferredInputs(plan: Plan, scope: RunScope, node: PlanNode): EntityKey[] {
  if (!deferredTo(scope) || !DEFERRING_KINDS.includes(node.kind)) return [];
  const selected = new Set(reselectNodes(plan, scope).map(({ key }) => key));
  return node.upstream.filter((key) => !selected.has(key));
}

/** Whether a run has work, and was asked to defer to a place that none of that work reads. */
export function defersNothing(plan: Plan, scope: RunScope): boolean {
  if (!deferredTo(scope)) return false;
  const nodes = reselectNodes(plan, scope);
  return nodes.length > 0 && nodes.every((node) => deferredInputs(plan, scope, node).length === 0);
}

/** Those of them that it reads only within the range. Rules and checks see whole tables. */
export function limitedInputs(plan: Plan, scope: RunScope, node: PlanNode): EntityKey[] {
  if (!limitsReads(scope)) return [];
  const reads = node.kind === 'entity' ? readsOf(node) : [];
  return deferredInputs(plan, scope, node).filter(
    (key) => (node.kind === 'effect' || reads.includes(key)) && entityOf(plan, key).timeColumn,
  );
}

/** Refuses a range that would be passed over. */
export function requireLimitable(plan: Plan, scope: RunScope): void {
  if (!limitsReads(scope)) return;
  const limited = reselectNodes(plan, scope).filter(
    (node) => limitedInputs(plan, scope, node).length > 0,
  );
  if (limited.length === 0) {
    throw new PipelineConfigurationError(
      `No input that is read from ${deferredTo(scope)} has a timeColumn, so the range would limit nothing.`,
      { suggestion: 'Give the input a timeColumn, or leave out --from and --to.' },
    );
  }
  const onSpark = limited.filter((node) => node.kind === 'entity' && sparkOf(node));
  if (onSpark.length > 0) {
    throw new PipelineConfigurationError(
      `A range cannot limit what Spark reads, and ${listSome(onSpark.map(({ key }) => tableName(key)))} would run there.`,
      { suggestion: 'Leave out --from and --to, or use --exclude.' },
    );
  }
}

export function onlyLocalRunsDefer(): PipelineConfigurationError {
  return new PipelineConfigurationError('A deployed pipeline reads only its own tables.', {
    suggestion:
      'Leave out --stack. To build here on the tables of a stack: steplake run --defer-stack NAME --select ENTITY',
  });
}
