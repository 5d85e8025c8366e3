import type { Command } from 'commander';
import {
  approveBackfill,
  findBackfill,
  rejectBackfill,
} from '../../lambdas/tasks/health/decisions.ts';
import { Journal } from '../../lambdas/tasks/health/journal.ts';
import { describeBackfill } from '../../lambdas/tasks/health/provenance.ts';
import type { Deployment } from '../../ops/deployment.ts';
import { type Backfill, isPending } from '../../pipeline/health.ts';
import { feedsOf } from '../../pipeline/plan.ts';
import { count } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  decisionNow,
  subcommand,
  toWholeNumber,
  withDeployment,
} from '../command.ts';
import { formatBackfills } from '../display/health.ts';
import { printable, printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function backfillCommand(program: Command): void {
  const backfill = program
    .command('backfill')
    .description("list, review, approve or reject backfills of the feeds' gaps");

  subcommand(backfill, 'list', 'list those that are pending (the default)', { isDefault: true })
    .option('--all', 'the latest that have ended too')
    .action((options: CommonOptions & { all?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const shown = (await new Journal(deployment).read()).backfills.filter(
          (one) => options.all || isPending(one),
        );
        printResult(options, shown, () =>
          shown.length > 0 ? formatBackfills(shown) : 'No backfill is pending.',
        );
      }),
    );

  subcommand(backfill, 'show <id>', 'show one, with the rows that were fetched')
    .option('--limit <n>', 'how many rows', toWholeNumber, 20)
    .action((id: string, options: CommonOptions & { limit: number }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { fetchedRows } = await import('../../ops/fetched-rows.ts');
        const found = findBackfill(await new Journal(deployment).read(), id);
        const { total, columns, rows } = await fetchedRows(deployment, found, options.limit);
        const table = formatTable(
          columns.map((title) => ({
            title,
            cell: (row: (typeof rows)[number]) => String(row[title] ?? ''),
          })),
          rows,
        );
        const headline = printable(`${id} is ${found.status}: ${describeBackfill(found)}`);
        printResult(options, { ...found, fetched: total, rows }, () =>
          found.file
            ? `${headline}\n\n${table}\n\n${rows.length} of ${count(total, 'fetched row')}.`
            : headline,
        );
      }),
    );

  const decisions = [
    ['approve', 'let a gap be fetched, or reviewed rows enter', approveBackfill],
    ['reject', 'leave a gap as it is', rejectBackfill],
  ] as const;
  for (const [name, description, decide] of decisions) {
    subcommand(backfill, `${name} <ids...>`, description)
      .option('--by <name>', 'who decides (default: your user name)')
      .action((ids: string[], options: CommonOptions & { by?: string }, command: Command) =>
        withDeployment(command, async (deployment) => {
          const decided: Backfill[] = [];
          for (const id of ids)
            decided.push(await decide(new Journal(deployment), id, decisionNow(options.by)));
          const outlook = await describeOutlook(deployment, decided);
          printResult(options, decided, () => printable(outlook.join('\n')));
        }),
      );
  }
}

async function describeOutlook(
  deployment: Deployment,
  backfills: readonly Backfill[],
): Promise<string[]> {
  const fetchable = feedsOf(await deployment.plan())
    ?.sources.filter(({ canFetch }) => canFetch)
    .map(({ id }) => id);
  return backfills.map(({ id, source, status }) => {
    if (status === 'rejected') return `${id} is rejected. The gap stays.`;
    if (status === 'admitted') return `${id} is approved. Its rows enter in the next run.`;
    return fetchable?.includes(source)
      ? `${id} is approved. The next run fetches it.`
      : `${id} is approved, and waits until ${source} has a fetchRange or its readings land.`;
  });
}
