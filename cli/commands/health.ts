import { type Command, Option } from 'commander';
import { type ConcernLevel, concernsIn } from '../../ops/health-concerns.ts';
import { listSome } from '../../pipeline/text.ts';
import { type CommonOptions, EXIT, subcommand, targetFlags, withDeployment } from '../command.ts';
import { formatHealth } from '../display/health.ts';
import { printError, printResult } from '../display/output.ts';

interface Options extends CommonOptions {
  readonly exitCode?: ConcernLevel;
}

export function healthCommand(program: Command): void {
  subcommand(
    program,
    'health',
    'show the status of the feeds and their sources, the age of tables, and what needs attention',
  )
    .addOption(
      new Option(
        '--exit-code [level]',
        'exit 1 if the status is out of date, or anything is at this level or worse',
      )
        .choices(['yellow', 'red'])
        .preset('yellow'),
    )
    .action((options: Options, command: Command) =>
      withDeployment(command, async (deployment) => {
        const [{ readHealth }, { healthAttention }, plan] = await Promise.all([
          import('../../ops/health-report.ts'),
          import('../../ops/health-attention.ts'),
          deployment.plan(),
        ]);
        const report = await readHealth(deployment, plan);
        const reader = {
          flags: targetFlags(command),
          polls: deployment.executions.start !== undefined,
        };
        printResult(options, report, () =>
          formatHealth(report, healthAttention(report, plan, reader)),
        );

        const concerns = options.exitCode ? concernsIn(report, options.exitCode) : [];
        if (concerns.length === 0) return;
        printError(`Not healthy: ${listSome(concerns)}.`);
        process.exitCode = EXIT.failed;
      }),
    );
}
