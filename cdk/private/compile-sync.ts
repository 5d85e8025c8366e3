import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ErrorRecord, toError } from '../../pipeline/error-record.ts';
import { packageFile } from '../../pipeline/package-file.ts';
import type { Plan } from '../../pipeline/plan.ts';

/** A constructor is synchronous and the compiler is not, so the compiler runs as a child process. */
export function compileSync(entry: string): Plan {
  const folder = mkdtempSync(join(tmpdir(), 'steplake-plan-'));
  try {
    const resultFile = join(folder, 'result.json');
    // What the pipeline file prints must stay out of the template that `cdk synth` prints.
    execFileSync(process.execPath, [packageFile('dist/compiler/main.js'), entry, resultFile], {
      stdio: ['ignore', 2, 2],
    });
    const result = JSON.parse(readFileSync(resultFile, 'utf8')) as
      | { plan: Plan }
      | { error: ErrorRecord };
    if ('error' in result) throw toError(result.error);
    return result.plan;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
