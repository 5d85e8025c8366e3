import type { Command } from 'commander';
import { DEFAULT_RETENTION_HOURS } from '../../pipeline/run-options.ts';
import { type CommonOptions, subcommand, toList, toNumber, withDeployment } from '../command.ts';
import { formatCount } from '../display/format.ts';
import { printResult } from '../display/output.ts';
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
          const { maintainTables } = await import('../../ops/maintain.ts');
          const results = await maintainTables(deployment, options);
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
                  title: 'files mended',
                  right: true,
                  cell: ({ filesMended }) => formatCount(filesMended),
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
