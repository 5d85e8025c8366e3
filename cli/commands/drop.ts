import type { Command } from 'commander';
import { type CommonOptions, subcommand, withDeployment } from '../command.ts';
import { confirm } from '../confirm.ts';
import { printError, printResult } from '../display/output.ts';

export function dropCommand(program: Command): void {
  subcommand(program, 'drop <entities...>', 'delete tables that the pipeline no longer declares')
    .option('-y, --yes', 'do not ask for confirmation')
    .action((names: string[], options: CommonOptions & { yes?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { dropTables } = await import('../../ops/drop.ts');
        const dropped = await dropTables(deployment, names, (orphans) => {
          for (const { entity, location, erasedSubjects = [] } of orphans) {
            printError(`${entity}: its rows, quarantine and history in ${location}`);
            for (const subject of erasedSubjects)
              printError(
                `  If an entity loads its input again, name it in subjects.${subject}, or erased rows come back.`,
              );
          }
          return confirm('Delete these for good?', options);
        });
        printResult(options, { dropped }, () => `Dropped ${dropped.join(', ')}.`);
      }),
    );
}
