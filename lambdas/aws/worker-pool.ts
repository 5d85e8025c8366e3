import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { WorkerPool } from '../worker/pool.ts';

/** The workers of a Lambda or an engine. Once bundled, this module's URL is that of the asset's entry. */
export function deployedPool(): WorkerPool {
  return new WorkerPool({
    entry: fileURLToPath(new URL('child.mjs', import.meta.url)),
    folder: join(tmpdir(), 'steplake'),
    privateDisk: true,
  });
}
