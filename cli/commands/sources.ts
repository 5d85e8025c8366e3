import type { Command } from 'commander';
import {
  type CommonOptions,
  type DecisionOptions,
  decisionCommand,
  decisionNow,
  subcommand,
  withDeployment,
} from '../command.ts';
import { formatSources } from '../display/health.ts';
import { printError, printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function sourcesCommand(program: Command): void {
  const sources = program
    .command('sources')
    .description('list the sources of the feeds, or mark a flagged one as trusted again');

  subcommand(sources, 'list', 'list the sources and their states (the default)', {
    isDefault: true,
  }).action((options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const { listSources } = await import('../../ops/sources.ts');
      const { sources: listed, whyNotCurrent } = await listSources(deployment);
      if (whyNotCurrent)
        printError(`warning: these states may be out of date, as ${whyNotCurrent}.`);
      printResult(options, listed, () =>
        listed.length > 0
          ? formatSources(listed.map((one) => [one.id, one.checked ? one : { type: one.type }]))
          : 'The pipeline declares no feeds, so it has no sources. See docs/feeds.md.',
      );
    }),
  );

  decisionCommand(
    sources,
    'validate <ids...>',
    'trust flagged sources again, and record who did',
  ).action((ids: string[], options: DecisionOptions, command: Command) =>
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
