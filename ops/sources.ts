import { validateSource } from '../lambdas/tasks/health/decisions.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import type { Decision, SourceHealth } from '../pipeline/health.ts';
import { feedsOf } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';
import { readHealth } from './health-report.ts';

/** A declared source, with its health once a run has checked it. */
export type ListedSource = { readonly id: string; readonly type: string } & (
  | ({ readonly checked: true } & SourceHealth)
  | { readonly checked: false }
);

/** `whyNotCurrent` is set when the sources' states may be out of date. */
export async function listSources(
  deployment: Deployment,
): Promise<{ sources: ListedSource[]; whyNotCurrent?: string }> {
  const plan = await deployment.plan();
  const declared = feedsOf(plan)?.sources ?? [];
  if (declared.length === 0) return { sources: [] };
  const report = await readHealth(deployment, plan);
  const known = new Map(Object.entries(report.sources));
  const sources = declared.map(({ id, type }): ListedSource => {
    const health = known.get(id);
    return health ? { id, ...health, checked: true } : { id, type, checked: false };
  });
  return { sources, whyNotCurrent: report.asOf && report.whyNotCurrent };
}

/** Trusts flagged sources of the feeds again, and records who decided so. */
export async function validateSources(
  deployment: Deployment,
  ids: readonly string[],
  decision: Decision,
): Promise<void> {
  const feeds = feedsOf(await deployment.plan());
  if (!feeds)
    throw new PipelineConfigurationError('The pipeline declares no feeds.', {
      suggestion: 'See docs/feeds.md.',
    });
  for (const id of ids) await validateSource(new Journal(deployment), feeds, id, decision);
}
