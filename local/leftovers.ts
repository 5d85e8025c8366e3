import { rmdir } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { RunRecords } from '../lambdas/ledger/run-records.ts';
import { livePass } from '../lambdas/run/services.ts';
import { removeAbandoned } from '../lambdas/store/scratch-names.ts';
import type { Deployment } from '../ops/deployment.ts';

/** Removes what killed or stopped commands have left on this machine, and nothing that is in use. */
export async function removeLeftovers(deployment: Deployment): Promise<void> {
  await Promise.all([
    removeAbandoned(deployment.temporaryFolder),
    // It has the sockets of executions, and the state of `runPipeline` calls with `sources`.
    removeAbandoned(tmpdir()),
    // A file is written beside its final name, so unfinished ones can be anywhere in the lake.
    removeAbandoned(deployment.lake.locate(''), { recursive: true }),
    removeValidateTables(deployment),
  ]);
}

/** A pass in validate mode deletes its tables when it reports, which a killed one never does. */
async function removeValidateTables({ scratch, ledger, executions }: Deployment): Promise<void> {
  for (const runId of await scratch.folders('')) {
    // The folders are listed first, so that a pass which begins meanwhile is not taken for dead.
    const passes = await scratch.folders(`${runId}/`);
    const live = await livePass(new RunRecords(ledger, runId), executions);
    for (const pass of passes) {
      if (Number(pass) !== live?.number) await scratch.deleteFolder(`${runId}/${pass}/`);
    }
    // This fails unless the folder is empty.
    if (!live) await rmdir(scratch.locate(runId)).catch(() => {});
  }
}
