import type { Command } from 'commander';
import type { MaintainOptions } from '../../ops/maintain.ts';
import { DEFAULT_RETENTION_HOURS } from '../../pipeline/run-options.ts';
import { NOTHING_CHANGED } from '../../pipeline/selection.ts';
import { formatCount } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, toList, toNumber, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function maintainCommand(program: Command): void {
  subcommand(
    program,
    'maintain',
    'compact small files, and delete the files that no recent table version needs',
  )
    .option(
      '--retention-hours <h>',
      'how long earlier table versions stay readable',
      toNumber,
      DEFAULT_RETENTION_HOURS,
    )
    .option('--select <entities...>', 'only these entities, written as for run --select', toList)
    .option('--exclude <entities...>', 'all but these, written as in --select', toList)
    .action((options: CommonOptions & MaintainOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { maintainTables } = await import('../../ops/maintain.ts');
        const results = await maintainTables(deployment, options);
        printResult(options, results, () =>
          results.length === 0
            ? NOTHING_CHANGED
            : formatTable(
                [
                  { title: 'entity', cell: ({ entity }) => entity },
                  {
                    title: 'files compacted away',
                    right: true,
                    cell: ({ filesCompacted }) => formatCount(filesCompacted),
                  },
                  {
                    title: 'files repaired',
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
