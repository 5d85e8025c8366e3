import type { Command } from 'commander';
import pMap from 'p-map';
import { RunBook } from '../../lambdas/ledger/run-book.ts';
import type { Restoration } from '../../lambdas/maintenance/restore.ts';
import { leaseOf } from '../../lambdas/run/pass.ts';
import { PARALLEL_TRANSFERS } from '../../lambdas/store/object-store.ts';
import { entityOf } from '../../pipeline/plan.ts';
import { selectEntities } from '../../pipeline/selection.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, targetFlags, toList, withDeployment } from '../command.ts';
import { confirm } from '../confirm.ts';
import { formatCount, printError, printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

interface RestoreOptions extends CommonOptions {
  readonly before: string;
  readonly select?: string[];
  readonly yes?: boolean;
}

export function restoreCommand(program: Command): void {
  subcommand(program, 'restore', 'put tables back as a run found them, to take its inputs again')
    .requiredOption('--before <run>', 'the first run to undo; later ones are undone with it')
    .option('--select <entities...>', 'only these, as in run', toList)
    .option('-y, --yes', 'do not ask')
    .action((options: RestoreOptions, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { planRestoration, restore } = await import('../../lambdas/maintenance/restore.ts');
        const plan = await deployment.plan();
        const run = await (await RunBook.find(deployment.ledger, options.before)).run();
        // Every table is looked at first, so that one past its retention refuses them all.
        const planned = await pMap(
          selectEntities(plan, { select: options.select }),
          (entity) => planRestoration(deployment, entity, run),
          { concurrency: PARALLEL_TRANSFERS },
        );
        const restored = planned.filter((one) => one !== undefined);
        const result = { before: run.runId, restored };
        if (restored.length === 0)
          return printResult(
            options,
            result,
            () => `The tables are already as run ${run.runId} found them.`,
          );

        printError(formatPreview(restored));
        const tables = count(restored.length, 'table');
        await confirm(`Put ${tables} back to before run ${run.runId}?`, options);
        await leaseOf(deployment).voidCheckpoints();
        for (const { entity } of restored)
          await restore(deployment.lake, entityOf(plan, entity), run);
        printResult(
          options,
          result,
          () =>
            `Restored ${tables}. Once the pipeline is mended, steplake run${targetFlags(command)} takes the same inputs again.`,
        );
      }),
    );
}

function formatPreview(restorations: readonly Restoration[]): string {
  const table = formatTable<Restoration>(
    [
      { title: 'entity', cell: ({ entity }) => entity },
      {
        title: 'back to',
        cell: ({ version }) => (version === null ? 'empty' : `version ${version}`),
      },
      { title: 'rows now', right: true, cell: ({ rowsNow }) => formatCount(rowsNow) },
      { title: 'rows after', right: true, cell: ({ rowsAfter }) => formatCount(rowsAfter) },
    ],
    restorations,
  );
  const warnings = restorations.flatMap(({ entity, warnings }) =>
    warnings.map((warning) => `warning: ${entity}: ${warning}`),
  );
  return [table, ...warnings].join('\n');
}
