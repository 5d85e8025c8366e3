#!/usr/bin/env node
import { startSpare } from '../lambdas/worker/spawn.ts';
import { LOCAL_CHILD, packageFile } from '../pipeline/package-file.ts';

// A worker takes as long to load as the rest of this program, so the two load side by side.
if (process.argv.includes('run') && !process.argv.includes('--stack'))
  startSpare(packageFile(LOCAL_CHILD));
await import('./program.ts');
