import { isDeepStrictEqual } from 'node:util';
import { deferredTo, onlyLocalRunsDefer, requireLimitable } from '../../pipeline/deferral.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { requireParams } from '../../pipeline/params.ts';
import type { Continuation, Execution, StartedState } from '../../pipeline/payloads.ts';
import { type RunScope, splitRunOptions } from '../../pipeline/run-options.ts';
import { findEntities } from '../../pipeline/selection.ts';
import type { RunRecord } from '../ledger/records.ts';
import { RunRecords } from '../ledger/run-records.ts';
import type { ObjectStore } from '../store/object-store.ts';
import { readOnly } from '../store/read-only.ts';
import { takeOver } from './continuation.ts';
import { openPass, ownerOf } from './pass.ts';
import { settleSelection } from './run-selection.ts';
import type { AnnouncingServices } from './services.ts';
import { admit, parseExecutionInput } from './triggers.ts';

/** Checks the execution's input, and begins a run, goes on with one, or leaves it to another. */
export async function startRun(
  services: AnnouncingServices,
  execution: Execution,
  input: unknown,
): Promise<StartedState> {
  const { continues } = Object(input) as { continues?: Continuation };
  if (continues) return takeOver(services, execution, continues);

  const { plan, ledger } = services;
  const { trigger, options } = parseExecutionInput(input);
  const { scope, pass } = splitRunOptions(options);
  const bindings = requireParams(plan, scope.params);
  const given = Object.keys(scope.params ?? {}).filter((name) => name !== 'stage');
  const params =
    given.length > 0
      ? Object.fromEntries(given.map((name) => [name, bindings[name]?.value ?? '']))
      : undefined;
  const acceptBelowThreshold = pass.acceptBelowThreshold?.flatMap((name) =>
    findEntities(plan, name).map(({ key }) => key),
  );

  const records = options.resume
    ? await RunRecords.open(ledger, options.resume)
    : new RunRecords(ledger, execution.Name);
  const { runId } = records;
  if (options.resume) requireSameScope(await records.run(), { ...scope, params });
  else {
    // A run that is refused, for its selection or by the lease, leaves no record.
    const lake = await lakeToCompare(services, scope);
    const selection = await settleSelection({ ...services, lake }, scope);
    requireLimitable(plan, { ...scope, ...selection });
    const why = await admit(services, { ...ownerOf(execution), runId }, options, trigger);
    if (why) return { runId, started: false, why };
    const startedAt = new Date().toISOString();
    const { mode = 'incremental', asOf = startedAt } = scope;
    await records.createRun({
      ...scope,
      ...selection,
      runId,
      params,
      pipeline: plan.name,
      stage: plan.stage,
      trigger: trigger?.source,
      startedAt,
      mode,
      asOf,
      performsEffects: pass.performEffects !== false,
    });
  }
  await openPass(services, execution, runId, { ...pass, acceptBelowThreshold });
  return { runId, started: true };
}

/** In a deferred run, `changed` means changed from what the run defers to. */
async function lakeToCompare(
  { lake, deferredLake }: AnnouncingServices,
  scope: RunScope,
): Promise<ObjectStore> {
  if (!deferredTo(scope)) return lake;
  if (!deferredLake) throw onlyLocalRunsDefer();
  return readOnly(await deferredLake(scope));
}

function requireSameScope(run: RunRecord, scope: RunScope): void {
  for (const [name, value] of Object.entries(scope)) {
    const original = run[name as keyof RunScope];
    if (value === undefined || isDeepStrictEqual(value, original)) continue;
    throw new PipelineConfigurationError(
      `Run ${run.runId} began with ${name} ${name === 'params' ? JSON.stringify(original ?? {}) : (original ?? 'unset')}, and a resume keeps that.`,
      {
        suggestion: `Leave ${name} out, or start a new run.`,
      },
    );
  }
}
