import { dirname, join, resolve } from 'node:path';
import { FolderStore } from '../lambdas/store/folder-store.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';
import { DEFAULT_STAGE, requireStage } from '../pipeline/params.ts';

export interface FolderOptions {
  /** Where the files come from. @default `landing` beside the pipeline file */
  readonly landing?: string;
  /** Where tables and run history are kept. @default `.steplake` beside the pipeline file */
  readonly stateDir?: string;
  /** Each stage has tables and a history of its own, in `stages/` of the state folder. @default 'default' */
  readonly stage?: string;
}

export interface Folders {
  readonly entry: string;
  readonly project: string;
  readonly landing: string;
  /** Holds every stage's state. */
  readonly stateRoot: string;
  readonly state: string;
  readonly stage: string;
}

export function foldersOf(
  entry: string,
  { landing, stateDir, stage = DEFAULT_STAGE }: FolderOptions,
): Folders {
  const project = dirname(resolve(entry));
  const stateRoot = resolve(stateDir ?? join(project, '.steplake'));
  return {
    entry: resolve(entry),
    project,
    landing: resolve(landing ?? join(project, 'landing')),
    stateRoot,
    state: stage === DEFAULT_STAGE ? stateRoot : join(stateRoot, 'stages', requireStage(stage)),
    stage,
  };
}

export function storesIn({
  landing,
  state,
}: Folders): Record<'landing' | 'lake' | 'scratch', ObjectStore> {
  return {
    landing: new FolderStore(landing),
    lake: new FolderStore(join(state, 'lake')),
    scratch: new FolderStore(join(state, 'tmp', 'validate')),
  };
}
