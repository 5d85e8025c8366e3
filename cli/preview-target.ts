// What `preview` and `diff` share.

import type { Command } from 'commander';
import type { PreviewTarget } from '../local/preview-pipeline.ts';
import { instant } from '../pipeline/schema/instant.ts';
import { validate } from '../pipeline/schema/validate.ts';
import { givenParams, localDeployment, withDeployment } from './command.ts';
import { logToStderr } from './display/output.ts';

/** With --stack it is still the local file that runs, over the stack's data. */
export function withPreviewTarget(
  command: Command,
  work: (target: PreviewTarget) => Promise<void>,
): Promise<void> {
  return withDeployment(command, (deployment) =>
    work({
      deployment,
      foldersOf: (stage) => localDeployment(command, stage).folders,
      params: givenParams(command),
      log: logToStderr,
    }),
  );
}

export function logicalTime(asOf: string | undefined): string | undefined {
  return asOf === undefined ? undefined : validate(instant(), asOf, '--as-of');
}
