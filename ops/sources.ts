import { validateSource } from '../lambdas/tasks/health/decisions.ts';
import { Journal } from '../lambdas/tasks/health/journal.ts';
import { PipelineConfigurationError } from '../pipeline/errors.ts';
import type { Decision } from '../pipeline/health.ts';
import { feedsOf } from '../pipeline/plan.ts';
import type { Deployment } from './deployment.ts';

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
