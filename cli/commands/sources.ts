import type { Command } from 'commander';
import { Journal } from '../../lambdas/tasks/health/journal.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { feedsOf } from '../../pipeline/plan.ts';
import { type CommonOptions, decisionNow, subcommand, withDeployment } from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function sourcesCommand(program: Command): void {
  const sources = program.command('sources').description('vouch for a source of the feeds');
  subcommand(sources, 'validate <ids...>', 'trust flagged sources again, and record who did')
    .option('--by <name>', 'who vouches for them (default: your user name)')
    .action((ids: string[], options: CommonOptions & { by?: string }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { validateSource } = await import('../../lambdas/tasks/health/decisions.ts');
        const feeds = feedsOf(await deployment.plan());
        if (!feeds)
          throw new PipelineConfigurationError('The pipeline declares no feeds.', {
            suggestion: 'See docs/feeds.md.',
          });
        const decision = decisionNow(options.by);
        for (const id of ids) await validateSource(new Journal(deployment), feeds, id, decision);
        printResult(options, { validated: ids, ...decision }, () =>
          printable(`${ids.join(', ')}: validated by ${decision.by} at ${decision.at}.`),
        );
      }),
    );
}
