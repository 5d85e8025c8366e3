import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Peers } from '../lambdas/protocol/peers.ts';
import { FolderStore } from '../lambdas/store/folder-store.ts';
import { PipelineExecutionError } from '../pipeline/errors.ts';
import { type Folders, foldersOf } from './folders.ts';

/** Other projects on this machine. A handoff goes to the same stage of its subscriber. */
export function localPeers({ project, stage, stateRoot }: Folders): Peers {
  return {
    lakeAt: (location) => new FolderStore(location),

    async withSubscriber(handoff, work) {
      // A test's throwaway tables must not reach a real project.
      const isScratch = stateRoot !== foldersOf(resolve(project, 'pipeline.ts'), {}).stateRoot;
      const stateDir = isScratch ? resolve(stateRoot, 'subscribers', handoff.to) : undefined;
      const folders = foldersOf(resolve(project, handoff.project, 'pipeline.ts'), {
        stage,
        stateDir,
      });
      if (!isScratch && !existsSync(folders.entry)) {
        throw new PipelineExecutionError(`There is no pipeline at ${folders.entry}.`, {
          suggestion: "Set the handoff's project to the subscriber's folder.",
        });
      }
      const { openLedger } = await import('./local-ledger.ts');
      const ledger = openLedger(folders);
      return work({ ledger }).finally(() => ledger.close());
    },
  };
}
