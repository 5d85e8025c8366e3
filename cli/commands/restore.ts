import type { Command } from 'commander';
import type { RestoreReport } from '../../ops/restore.ts';
import { count, formatCount } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, targetFlags, toList, withDeployment } from '../command.ts';
import { confirm } from '../confirm.ts';
import { printError, printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

interface RestoreOptions extends CommonOptions {
  readonly before: string;
  readonly select?: string[];
  readonly yes?: boolean;
}

export function restoreCommand(program: Command): void {
  subcommand(
    program,
    'restore',
    'roll tables back to before a run, so that the next run loads its inputs again',
  )
    .requiredOption('--before <run>', 'the first run to undo; later ones are undone with it')
    .option('--select <entities...>', 'only these entities, written as for run --select', toList)
    .option('-y, --yes', 'do not ask for confirmation')
    .action((options: RestoreOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { restoreTables } = await import('../../ops/restore.ts');
        const report = await restoreTables(deployment, options, (preview) => {
          printError(formatPreview(preview));
          const tables = count(preview.restored.length, 'table');
          return confirm(`Put ${tables} back to before run ${preview.before}?`, options);
        });
        printResult(options, report, () =>
          report.restored.length === 0
            ? `The tables are already as run ${report.before} found them.`
            : `Restored ${count(report.restored.length, 'table')}. Once the pipeline is fixed, steplake run${targetFlags(command)} takes the same inputs again${exception(report)}.`,
        );
      }),
    );
}

function exception({ restored }: RestoreReport): string {
  const warned = restored.some(({ warnings }) => warnings.length > 0);
  return warned ? ', except where a warning above says otherwise' : '';
}

function formatPreview({ restored }: RestoreReport): string {
  const table = formatTable(
    [
      { title: 'entity', cell: ({ entity }) => entity },
      {
        title: 'back to',
        cell: ({ version }) => (version === null ? 'empty' : `version ${version}`),
      },
      { title: 'rows now', right: true, cell: ({ rowsNow }) => formatCount(rowsNow) },
      { title: 'rows after', right: true, cell: ({ rowsAfter }) => formatCount(rowsAfter) },
    ],
    restored,
  );
  const warnings = restored.flatMap(({ entity, warnings }) =>
    warnings.map((warning) => `warning: ${entity}: ${warning}`),
  );
  return [table, ...warnings].join('\n');
}
