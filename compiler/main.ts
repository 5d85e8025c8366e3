// Compiles a pipeline file for a caller that cannot await, such as a construct's constructor.
import { writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { toErrorRecord } from '../pipeline/error-record.ts';
import { compile } from './compile.ts';
import { loadPipeline } from './load-pipeline.ts';

const [entry, resultFile] = process.argv.slice(2) as [string, string];

const result = await loadPipeline(entry)
  .then((definition) => compile(definition, dirname(entry)))
  .then(
    (plan) => ({ plan }),
    (error: unknown) => ({ error: toErrorRecord(error) }),
  );
writeFileSync(resultFile, JSON.stringify(result));
// The pipeline file may have opened a connection or set a timer.
process.exit(0);
