// The command line loads this before all else, so it must import little.
import { startSpare } from '../lambdas/worker/spawn.ts';
import { LOCAL_CHILD, packageFile } from '../pipeline/package-file.ts';

/** Starts the first worker of a local run before the run asks for it. */
export function startSpareWorker(): void {
  startSpare(packageFile(LOCAL_CHILD));
}
