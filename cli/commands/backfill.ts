import { type Command, Option } from 'commander';
import type { DecidedBackfill } from '../../ops/backfills.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { count, formatCount } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  type DecisionOptions,
  decisionCommand,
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
    .description(
      'list, approve or reject gap backfills, which fetch the readings that a feed missed (for a range backfill, use run --from)',
    );

  const list = subcommand(backfill, 'list', 'list the pending gap backfills (the default)', {
    isDefault: true,
  })
    .option('--all', 'also list the latest ones that have ended')
    .action((options: CommonOptions & { all?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { listBackfills } = await import('../../ops/backfills.ts');
        const shown = await listBackfills(deployment, options);
        printResult(options, shown, () =>
          shown.length > 0 ? formatBackfills(shown) : 'No backfill is pending.',
        );
      }),
    );

  pointToRangeBackfill(list);

  subcommand(backfill, 'show <id>', 'show a gap backfill, with the rows that it fetched')
    .option('--limit <n>', 'the most rows to print', toWholeNumber, 20)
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
        const headline = printable(`${found.id} is ${found.status}: ${description}`);
        printData(options, { ...found, fetched: total, rows }, () =>
          found.file
            ? `${headline}\n\n${table}\n\n${formatCount(rows.length)} of ${count(total, 'fetched row')}.`
            : headline,
        );
      }),
    );

  const decisions = [
    ['approve', 'allow a gap to be fetched, or its fetched rows to be loaded'],
    ['reject', 'reject a gap backfill, and leave the gap unfilled'],
  ] as const;
  for (const [name, description] of decisions) {
    decisionCommand(backfill, `${name} <ids...>`, description).action(
      (ids: string[], options: DecisionOptions, command: Command) =>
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

/** In other tools, a backfill command reprocesses a range of time. Here `run` does that. */
function pointToRangeBackfill(list: Command): void {
  for (const name of ['from', 'to']) {
    list.addOption(new Option(`--${name} [time]`).hideHelp());
    // The rest of such a call is meant for `run` too, and an error about it would hide the advice.
    list.on(`option:${name}`, () => list.allowUnknownOption().allowExcessArguments());
  }
  list.hook('preAction', () => {
    const { from, to } = list.opts<{ from?: unknown; to?: unknown }>();
    if (from === undefined && to === undefined) return;
    throw new PipelineConfigurationError(
      'The backfill command handles gaps in feeds, and takes no --from or --to.',
      { suggestion: 'To reprocess a range of time, use: steplake run --from TIME --to TIME' },
    );
  });
}

function formatOutlook({ backfill: { id, source, status }, canFetch }: DecidedBackfill): string {
  if (status === 'rejected') return `${id} is rejected. The gap stays.`;
  if (status === 'admitted') return `${id} is approved. Its rows enter in the next run.`;
  return canFetch
    ? `${id} is approved. The next run fetches it.`
    : `${id} is approved, and waits until ${source} has a fetchRange or its readings land.`;
}
