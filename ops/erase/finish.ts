import type { ErasureReport } from '../../pipeline/erasure-report.ts';
import type { RunSummary } from '../../pipeline/summary.ts';
import type { Deployment } from '../deployment.ts';
import { laggingDeliveries, markOf } from './deliveries.ts';
import { laggingDependants } from './dependants.ts';
import { purge } from './purge.ts';
import type { Survey } from './survey.ts';
import { listUnreached } from './unreached.ts';

/** It trusts the tables and the ledger as they stand, and not that the run has succeeded. */
export async function finishErasure(
  deployment: Deployment,
  survey: Survey,
  beforeRun: Survey,
  run: RunSummary | undefined,
): Promise<ErasureReport> {
  const { progress, scope, tables, restoredAt } = survey;
  const runId = run?.runId;
  // What the run has rebuilt counts only if it was told to, and nothing was restored since.
  const rebuiltIn = !beforeRun.marks && beforeRun.restoredAt === restoredAt ? run : undefined;
  const dependants = survey.marks ? [] : laggingDependants(scope.reached, tables, rebuiltIn);
  const marks =
    survey.marks ??
    Object.fromEntries(scope.reached.map(({ entity: { key } }) => [key, markOf(tables(key))]));
  if (!survey.marks && dependants.length === 0)
    await progress.note('followed', { marks, restoredAt });

  const deliveries = await laggingDeliveries(
    deployment.ledger,
    scope.deliveries,
    { tables, marks },
    run,
  );
  const waitingFor = [...dependants, ...deliveries];
  if (waitingFor.length > 0) await progress.note('waiting', { runId, waitingFor });
  else {
    const notReached = await listUnreached(deployment, scope, tables, progress.landingFiles);
    const purged = await purge(deployment, scope, tables, progress.request);
    await progress.note('done', { runId, purged, notReached });
  }
  return progress.report;
}
