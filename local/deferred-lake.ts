import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { PipelineConfigurationError, PipelineExecutionError } from '../pipeline/errors.ts';
import { DEFAULT_STAGE } from '../pipeline/params.ts';
import type { RunScope } from '../pipeline/run-options.ts';
import { type Folders, foldersOf, storesIn } from './folders.ts';

/** The lake of the stage or the stack that a run defers to. */
export async function deferredLake(own: Folders, scope: RunScope): Promise<ObjectStore> {
  if (scope.deferStack === undefined) return storesIn(deferredFolders(own, scope.defer)).lake;
  // Loaded only when it is needed, as the AWS SDK is slow to load.
  const { findStack } = await import('../ops/stack/find-stack.ts');
  return (await findStack(scope.deferStack)).lake;
}

/** As a run starts, a stack that cannot be called refuses it. The SDK has already tried several times. */
export function requireDeferredLake(own: Folders, scope: RunScope): Promise<ObjectStore> {
  return deferredLake(own, scope).catch((error: unknown) => {
    if (!(error instanceof PipelineExecutionError)) throw error;
    throw new PipelineConfigurationError(error.message, { cause: error.cause });
  });
}

/** Refuses the run's own stage, and one that has no tables. */
function deferredFolders(own: Folders, stage: string | undefined): Folders {
  const other = foldersOf(own.entry, { stateDir: own.stateRoot, stage });
  if (realPathOf(other.state) === realPathOf(own.state)) {
    throw new PipelineConfigurationError(`Stage ${own.stage} cannot defer to itself.`, {
      suggestion: `Build in another stage: steplake run --stage NAME --defer ${other.stage}`,
    });
  }
  if (hasTables(other)) return other;
  const stages = stagesWithTables(own).filter((name) => name !== own.stage);
  throw new PipelineConfigurationError(`Stage ${other.stage} has no tables to defer to.`, {
    suggestion:
      stages.length > 0
        ? `Choose ${stages.join(' or ')}, or give a deployed pipeline with --defer-stack.`
        : `Build them with steplake run --stage ${other.stage}, or give a deployed pipeline with --defer-stack.`,
  });
}

function realPathOf(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path;
}

function hasTables({ state }: Pick<Folders, 'state'>): boolean {
  return existsSync(join(state, 'lake'));
}

function stagesWithTables({ stateRoot }: Folders): string[] {
  const folder = join(stateRoot, 'stages');
  const named = existsSync(folder) ? readdirSync(folder) : [];
  return [
    ...(hasTables({ state: stateRoot }) ? [DEFAULT_STAGE] : []),
    ...named.filter((name) => hasTables({ state: join(folder, name) })),
  ];
}
