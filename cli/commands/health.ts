import type { Command } from 'commander';
import { type CommonOptions, subcommand, targetFlags, withDeployment } from '../command.ts';
import { formatHealth } from '../display/health.ts';
import { printResult } from '../display/output.ts';

export function healthCommand(program: Command): void {
  subcommand(
    program,
    'health',
    'show the four lights, each source and the age of tables, as of the last run',
  ).action((options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const { readHealth } = await import('../../ops/health-report.ts');
      const report = await readHealth(deployment, await deployment.plan());
      printResult(options, report, () => formatHealth(report, targetFlags(command)));
    }),
  );
}
