import type { Command } from 'commander';
import type { Maintained } from '../../lambdas/maintenance/maintain.ts';
import { Journal } from '../../lambdas/tasks/health/journal.ts';
import { DEFAULT_RETENTION_HOURS } from '../../pipeline/run-options.ts';
import { selectEntities } from '../../pipeline/selection.ts';
import { type CommonOptions, subcommand, toList, toNumber, withDeployment } from '../command.ts';
import { formatCount, printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function maintainCommand(program: Command): void {
  subcommand(
    program,
    'maintain',
    'compact small files, and remove those that no recent version needs',
  )
    .option(
      '--retention-hours <h>',
      'how long earlier versions stay readable',
      toNumber,
      DEFAULT_RETENTION_HOURS,
    )
    .option('--select <entities...>', 'only these, as in run', toList)
    .action(
      (options: CommonOptions & { retentionHours: number; select?: string[] }, command: Command) =>
        withDeployment(command, async (deployment) => {
          const { maintainTable } = await import('../../lambdas/maintenance/maintain.ts');
          const results: Maintained[] = [];
          const plan = await deployment.plan();
          for (const { key } of selectEntities(plan, {
            select: options.select,
          })) {
            results.push(
              await maintainTable({ lake: deployment.lake, plan }, key, options.retentionHours, {
                folder: deployment.temporaryFolder,
              }),
            );
          }
          await new Journal(deployment).tidy(options.retentionHours);
          printResult(options, results, () =>
            formatTable(
              [
                { title: 'entity', cell: ({ entity }) => entity },
                {
                  title: 'files compacted away',
                  right: true,
                  cell: ({ filesCompacted }) => formatCount(filesCompacted),
                },
                {
                  title: 'files removed',
                  right: true,
                  cell: ({ filesRemoved }) => formatCount(filesRemoved),
                },
                {
                  title: 'bytes removed',
                  right: true,
                  cell: ({ bytesRemoved }) => formatCount(bytesRemoved),
                },
              ],
              results,
            ),
          );
        }),
    );
}
