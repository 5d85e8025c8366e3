import type { Command } from 'commander';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function skipCommand(program: Command): void {
  subcommand(
    program,
    'skip <entity> <file>',
    'stop loading a landing file until its content changes',
  ).action((name: string, file: string, options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const { skipLandedFile } = await import('../../ops/skip.ts');
      const skip = await skipLandedFile(deployment, name, file);
      const note = skip.alreadyLoaded
        ? ' Its rows are loaded already, and stay until a full refresh.'
        : '';
      printResult(options, skip, () =>
        printable(`${skip.entity} leaves ${skip.key} out until its content changes.${note}`),
      );
    }),
  );
}
