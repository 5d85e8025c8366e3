import type { Command } from 'commander';
import type { Direction } from '../../pipeline/lineage-graph.ts';
import { type CommonOptions, givenParams, subcommand, withDeployment } from '../command.ts';
import { formatLineage, guessesAround } from '../display/lineage.ts';
import { printData, printError } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function lineageCommand(program: Command): void {
  subcommand(
    program,
    'lineage <table.column>',
    'show where a column comes from, and what it feeds',
    {
      takesParams: true,
    },
  ).action((name: string, options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const { readLineage } = await import('../../ops/lineage.ts');
      const graph = await readLineage(deployment, await deployment.plan(), givenParams(command));
      const column = graph.find(name);
      const stored = (direction: Direction): string[] =>
        graph.reach(column, direction).flatMap(({ id, inView }) => (inView ? [] : id));
      printData(options, { upstream: stored('upstream'), downstream: stored('downstream') }, () =>
        printable(formatLineage(graph, column)),
      );
      for (const guess of guessesAround(graph, column)) printError(guess);
    }),
  );
}
