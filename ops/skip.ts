import { skipFile } from '../lambdas/sources/files/skip-file.ts';
import type { EntityKey } from '../pipeline/names.ts';
import { findBronzeFirst } from '../pipeline/selection.ts';
import type { Deployment } from './deployment.ts';

export type SkippedFile = Awaited<ReturnType<typeof skipFile>> & { readonly entity: EntityKey };

/** Makes an entity leave a landing file out, until the file's content changes. */
export async function skipLandedFile(
  deployment: Deployment,
  name: string,
  file: string,
): Promise<SkippedFile> {
  const plan = await deployment.plan();
  // Only bronze reads files, so a name that is in several layers means the bronze entity.
  const entity = findBronzeFirst(plan, name);
  return { entity: entity.key, ...(await skipFile(deployment, entity, file)) };
}
