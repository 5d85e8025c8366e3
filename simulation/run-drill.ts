import { WorkerPool } from '../lambdas/worker/pool.ts';
import { type Folders, requireEntry } from '../local/folders.ts';
import type { DrillOptions, DrillReport } from '../pipeline/drill-report.ts';
import type { Log } from '../pipeline/log.ts';
import { packageFile } from '../pipeline/package-file.ts';

/** Drills a local project in a child process, so that the user's code never runs in this one. */
export async function runDrill(
  folders: Folders,
  options: DrillOptions,
  log: Log,
): Promise<DrillReport> {
  requireEntry(folders);
  const pool = new WorkerPool({
    entry: packageFile('dist/simulation/drill-main.js'),
    folder: folders.temporary,
    setup: folders,
  });
  return pool.request('drill', options, log).finally(() => pool.close());
}
