import type { Command } from 'commander';
import type { DecidedBackfill } from '../../ops/backfills.ts';
import { count, formatCount } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  decisionNow,
  subcommand,
  toWholeNumber,
  withDeployment,
} from '../command.ts';
import { formatBackfills } from '../display/health.ts';
import { printData, printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';
import { formatTable } from '../display/table.ts';

export function backfillCommand(program: Command): void {
  const backfill = program
    .command('backfill')
    .description("list, review, approve or reject backfills of the feeds' gaps");

  subcommand(backfill, 'list', 'list those that are pending (the default)', { isDefault: true })
    .option('--all', 'the latest that have ended too')
    .action((options: CommonOptions & { all?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { listBackfills } = await import('../../ops/backfills.ts');
        const shown = await listBackfills(deployment, options);
        printResult(options, shown, () =>
          shown.length > 0 ? formatBackfills(shown) : 'No backfill is pending.',
        );
      }),
    );

  subcommand(backfill, 'show <id>', 'show one, with the rows that were fetched')
    .option('--limit <n>', 'how many rows', toWholeNumber, 20)
    .action((id: string, options: CommonOptions & { limit: number }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { showBackfill } = await import('../../ops/backfills.ts');
        const {
          backfill: found,
          description,
          total,
          columns,
          rows,
        } = await showBackfill(deployment, id, options.limit);
        const table = formatTable(
          columns.map((title) => ({
            title,
            cell: (row: (typeof rows)[number]) => String(row[title] ?? ''),
          })),
          rows,
        );
        const headline = printable(`${id} is ${found.status}: ${description}`);
        printData(options, { ...found, fetched: total, rows }, () =>
          found.file
            ? `${headline}\n\n${table}\n\n${formatCount(rows.length)} of ${count(total, 'fetched row')}.`
            : headline,
        );
      }),
    );

  const decisions = [
    ['approve', 'let a gap be fetched, or reviewed rows enter'],
    ['reject', 'leave a gap as it is'],
  ] as const;
  for (const [name, description] of decisions) {
    subcommand(backfill, `${name} <ids...>`, description)
      .option('--by <name>', 'who decides (default: your user name)')
      .action((ids: string[], options: CommonOptions & { by?: string }, command: Command) =>
        withDeployment(command, async (deployment) => {
          const { decideBackfills } = await import('../../ops/backfills.ts');
          const decided = await decideBackfills(deployment, name, ids, decisionNow(options.by));
          printResult(
            options,
            decided.map(({ backfill }) => backfill),
            () => printable(decided.map(formatOutlook).join('\n')),
          );
        }),
      );
  }
}

function formatOutlook({ backfill: { id, source, status }, canFetch }: DecidedBackfill): string {
  if (status === 'rejected') return `${id} is rejected. The gap stays.`;
  if (status === 'admitted') return `${id} is approved. Its rows enter in the next run.`;
  return canFetch
    ? `${id} is approved. The next run fetches it.`
    : `${id} is approved, and waits until ${source} has a fetchRange or its readings land.`;
}
