import type { Command } from 'commander';
import { skipFile } from '../../lambdas/sources/files/skip-file.ts';
import { findEntity } from '../../pipeline/selection.ts';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function skipCommand(program: Command): void {
  subcommand(
    program,
    'skip <entity> <file>',
    'leave a landing file out, until its content changes',
  ).action((name: string, file: string, options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const plan = await deployment.plan();
      // Only bronze reads files, so a name that is in several layers means that one.
      const inBronze = plan.entities.some(({ key }) => key === `bronze:${name}`);
      const entity = findEntity(plan, inBronze ? `bronze:${name}` : name);
      const skip = await skipFile(deployment, entity, file);
      const note = skip.alreadyLoaded
        ? ' Its rows are loaded already, and stay until a full refresh.'
        : '';
      printResult(options, { entity: entity.key, ...skip }, () =>
        printable(`${entity.key} leaves ${skip.key} out until its content changes.${note}`),
      );
    }),
  );
}
