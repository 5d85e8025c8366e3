import { isDeepStrictEqual } from 'node:util';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import type { Execution, RunState } from '../../pipeline/payloads.ts';
import { parseRunOptions, type RunScope, splitRunOptions } from '../../pipeline/run-options.ts';
import { findEntities, selectEntities } from '../../pipeline/selection.ts';
import type { RunRecord } from '../ledger/records.ts';
import { RunBook } from '../ledger/run-book.ts';
import { openPass, ownerOf, takeLease } from './pass.ts';
import type { Services } from './services.ts';

/** Checks the execution's input, and begins a run or goes on with one. */
export async function startRun(
  services: Services,
  execution: Execution,
  input: unknown,
): Promise<RunState> {
  const { plan, ledger } = services;
  const options = parseRunOptions(input);
  const { scope, pass } = splitRunOptions(options);
  const acceptBelowThreshold = pass.acceptBelowThreshold?.flatMap((name) =>
    findEntities(plan, name).map(({ key }) => key),
  );

  const book = options.resume
    ? await RunBook.find(ledger, options.resume)
    : new RunBook(ledger, execution.Name);
  if (options.resume) requireSameScope(await book.run(), scope);
  else {
    // A run that is refused, for its selection or by the lease, leaves no record.
    selectEntities(plan, scope);
    await takeLease(services, ownerOf(execution), book.runId);
    const startedAt = new Date().toISOString();
    const { mode = 'incremental', asOf = startedAt } = scope;
    await book.createRun({
      ...scope,
      runId: book.runId,
      pipeline: plan.name,
      startedAt,
      mode,
      asOf,
    });
  }
  await openPass(services, execution, book.runId, { ...pass, acceptBelowThreshold });
  return { runId: book.runId };
}

function requireSameScope(run: RunRecord, scope: RunScope): void {
  for (const [name, value] of Object.entries(scope)) {
    const original = run[name as keyof RunScope];
    if (value === undefined || isDeepStrictEqual(value, original)) continue;
    throw new PipelineConfigurationError(
      `Run ${run.runId} began with ${name} ${original ?? 'unset'}, and a resume keeps that.`,
      {
        suggestion: `Leave ${name} out, or start a new run.`,
      },
    );
  }
}
