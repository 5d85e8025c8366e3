import type { Command } from 'commander';
import type { HeldRows } from '../../ops/quarantine-report.ts';
import { truncate } from '../../pipeline/error-record.ts';
import { findEntities } from '../../pipeline/selection.ts';
import { count, formatCount } from '../../pipeline/text.ts';
import { type CommonOptions, givenParams, subcommand, withDeployment } from '../command.ts';
import { logToStderr, printData, printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function quarantineCommand(program: Command): void {
  const quarantine = program
    .command('quarantine')
    .description('list the rows that failed a rule, or check them again (a quarantine replay)');

  subcommand(
    quarantine,
    'list [entity]',
    'list why rows are quarantined, with counts and samples (the default)',
    {
      isDefault: true,
    },
  )
    .option('--show-sensitive', 'show the values of sensitive columns')
    .action(
      (
        name: string | undefined,
        options: CommonOptions & { showSensitive?: boolean },
        command: Command,
      ) =>
        withDeployment(command, async (deployment) => {
          const plan = await deployment.plan();
          const { quarantineReport } = await import('../../ops/quarantine-report.ts');
          const report = await quarantineReport(
            deployment,
            name ? findEntities(plan, name) : plan.entities,
            { plan, showSensitive: options.showSensitive },
          );
          printData(
            options,
            report,
            () => printable(report.map(formatReason).join('\n')) || 'No rows are in quarantine.',
          );
        }),
    );

  subcommand(
    quarantine,
    'replay <entity>',
    'check quarantined rows against the current rules, and load those that pass',
    { takesParams: true },
  )
    .option('--force', 'load them even if that deletes more rows than the entity allows')
    .action((name: string, options: CommonOptions & { force?: boolean }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { replayEntity } = await import('../../ops/replay.ts');
        const result = await replayEntity(deployment, name, {
          params: givenParams(command),
          force: options.force,
          log: logToStderr,
        });
        const next = result.released > 0 ? ' Dependants pick them up in the next run.' : '';
        printResult(
          options,
          result,
          () =>
            `${result.entity} released ${count(result.released, 'row')}, and its quarantine still has ${formatCount(result.stillHeld)}.${next}`,
        );
      }),
    );
}

function formatReason({ entity, reason, rows, samples }: HeldRows): string {
  const lines = samples.map((sample) => `  ${truncate(JSON.stringify(sample), 200)}`);
  return [`${entity}: ${reason} (${count(rows, 'row')})`, ...lines].join('\n');
}
