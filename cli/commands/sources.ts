import type { Command } from 'commander';
import { type CommonOptions, decisionNow, subcommand, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function sourcesCommand(program: Command): void {
  const sources = program.command('sources').description('vouch for a source of the feeds');
  subcommand(sources, 'validate <ids...>', 'trust flagged sources again, and record who did')
    .option('--by <name>', 'who vouches for them (default: your user name)')
    .action((ids: string[], options: CommonOptions & { by?: string }, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { validateSources } = await import('../../ops/sources.ts');
        const decision = decisionNow(options.by);
        await validateSources(deployment, ids, decision);
        printResult(options, { validated: ids, ...decision }, () =>
          printable(`${ids.join(', ')}: validated by ${decision.by} at ${decision.at}.`),
        );
      }),
    );
}
