import { expect, onTestFinished, test } from 'vitest';
import { WorkerPool } from '../../../lambdas/worker/pool.ts';
import { LOCAL_CHILD, packageFile } from '../../../pipeline/package-file.ts';
import { temporaryFolder } from '../../support/project.ts';

test.each(['maintain', 'toString'])(
  'a worker that has no method %s answers with an error',
  async (method) => {
    const pool = new WorkerPool({ entry: packageFile(LOCAL_CHILD), folder: temporaryFolder() });
    onTestFinished(() => pool.close());
    await expect(pool.request(method, {}, () => {})).rejects.toThrow(
      `has no method ${method}; it has compile, check, step.`,
    );
  },
);
