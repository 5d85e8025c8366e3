#!/usr/bin/env node
import { runBundle } from '../local/run-bundle.ts';
import { startSpareWorker } from '../local/spare-worker.ts';

// The AWS SDK's notice about its future releases is nothing that a command's user can act on.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';

// A worker takes as long to load as the rest of this program, so the two load side by side.
const given = (word: string): boolean => process.argv.includes(word);
if (given('preview') || given('diff') || (given('run') && !given('--stack'))) startSpareWorker();
runBundle('cli/program');
