import { existsSync } from 'node:fs';
import { packageFile } from '../../pipeline/package-file.ts';

export const PYTHON = packageFile('.conformance/bin/python');

if (!existsSync(PYTHON))
  throw new Error(`${PYTHON} is missing. npm run test:conformance installs it.`);
