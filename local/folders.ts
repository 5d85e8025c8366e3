import { dirname, join, resolve } from 'node:path';
import { FolderStore } from '../lambdas/store/folder-store.ts';
import type { ObjectStore } from '../lambdas/store/object-store.ts';

export interface FolderOptions {
  /** Where the files come from. @default `landing` beside the pipeline file */
  readonly landing?: string;
  /** Where tables and run history are kept. @default `.steplake` beside the pipeline file */
  readonly stateDir?: string;
}

export interface Folders {
  readonly entry: string;
  readonly project: string;
  readonly landing: string;
  readonly state: string;
}

export function foldersOf(entry: string, { landing, stateDir }: FolderOptions): Folders {
  const project = dirname(resolve(entry));
  return {
    entry: resolve(entry),
    project,
    landing: resolve(landing ?? join(project, 'landing')),
    state: resolve(stateDir ?? join(project, '.steplake')),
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
