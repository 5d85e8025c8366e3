import type { Command } from 'commander';
import { checkPipeline } from '../../local/check-pipeline.ts';
import type { CheckReport, Impact } from '../../ops/check.ts';
import { tableName } from '../../pipeline/names.ts';
import { refusal } from '../../pipeline/schema/validate.ts';
import { count, listSome } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  givenParams,
  localDeployment,
  subcommand,
  targetFlags,
  toList,
  withDeployment,
} from '../command.ts';
import { printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

interface Options extends CommonOptions {
  readonly fullRefresh?: string[];
  readonly force?: boolean;
}

export function checkCommand(program: Command): void {
  subcommand(
    program,
    'check',
    'validate the pipeline without running it, and compare it with the stored tables',
    { takesParams: true },
  )
    .option(
      '--full-refresh <entities...>',
      'check these as run --mode full-refresh --select would load them',
      toList,
    )
    .option('--force', 'check as for run --force')
    .action((options: Options, command: Command) =>
      withDeployment(command, async (deployment) => {
        // With --stack it is still the local file that is checked, as before a deployment.
        const deployed = await deployment.engineAccess();
        const params = { ...deployed.params, ...givenParams(command) };
        const checked = await checkPipeline(localDeployment(command, deployed.stage).folders, {
          params,
          settings: deployed.settings,
          fullRefresh: options.fullRefresh && {
            select: options.fullRefresh,
            lake: deployment.lake,
          },
          force: options.force,
        });
        const { checkAgainst } = await import('../../ops/check.ts');
        const report = await checkAgainst(deployment, checked, params);
        const lines = report.valid
          ? reportLines(report, targetFlags(command))
          : changeLines(report);
        if (options.json || lines.length > 0)
          printResult(options, report, () => printable(lines.join('\n')));
        if (!report.valid) throw refusal(`pipeline ${report.pipeline}`, report.problems);
      }),
    );
}

function reportLines(report: CheckReport, flags: string): string[] {
  const { pipeline, entities, rules, checks, warnings, refresh } = report;
  const bound = [
    count(entities, 'entity', 'entities'),
    ...(checks > 0 ? [count(checks, 'check')] : []),
  ];
  return [
    ...refresh.flatMap(({ entity, kind, reason, notes }) => [
      `${entity}: ${kind === 'full' ? 'recomputed whole, as' : 'refreshed incrementally:'} ${reason}.`,
      ...notes.map((note) => `  ${note}`),
    ]),
    ...(report.erasure ?? []).map(
      ({ subject, entity, explanation }) =>
        `${entity}: when a ${subject} is erased, ${explanation}.`,
    ),
    ...(report.sensitive ?? []).flatMap(({ entity, columns }) =>
      line(`sensitive in ${entity}`, columns),
    ),
    ...warnings.map((warning) => `warning: ${warning}`),
    ...line('new', report.new),
    ...changeLines(report),
    ...line(
      'renamed',
      report.renamed.map(({ from, to }) => `${from} → ${to}`),
    ),
    ...line('orphaned', report.orphaned, ` (steplake drop${flags} ENTITY removes one)`),
    `Pipeline ${pipeline} is valid: ${bound.join(', ')} and ${count(rules, 'rule')} bind.`,
  ];
}

function changeLines({ changed = [], downstream = {}, columns = [] }: Partial<Impact>): string[] {
  return [
    ...line('changed', changed),
    ...Object.entries(downstream).flatMap(([key, keys]) => line(`  downstream of ${key}`, keys)),
    ...columns.map(({ entity, column, from, to }) => {
      const fate = to ? `would change from ${from} to ${to}` : `(${from}) would go`;
      return `column ${tableName(entity)}.${column} ${fate}`;
    }),
  ];
}

function line(label: string, items: readonly string[], remark: string = ''): string[] {
  return items.length > 0 ? [`${label}: ${listSome(items, 50)}${remark}`] : [];
}
