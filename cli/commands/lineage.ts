import type { Command } from 'commander';
import type { Direction, LineageNode } from '../../pipeline/lineage-graph.ts';
import { type CommonOptions, givenParams, subcommand, withDeployment } from '../command.ts';
import { formatLineage, guessesAround } from '../display/lineage.ts';
import { printData, printError } from '../display/output.ts';
import { printable } from '../display/printable.ts';

export function lineageCommand(program: Command): void {
  subcommand(
    program,
    'lineage <table-or-column>',
    'show where a column, or each column of a table, comes from and what is built from it',
    {
      takesParams: true,
    },
  ).action((name: string, options: CommonOptions, command: Command) =>
    withDeployment(command, async (deployment) => {
      const { readLineage } = await import('../../ops/lineage.ts');
      const graph = await readLineage(deployment, await deployment.plan(), givenParams(command));
      const ofTable = graph.findTable(name);
      const columns = ofTable.length > 0 ? ofTable : [graph.find(name)];
      const stored = (column: LineageNode, direction: Direction): string[] =>
        graph.reach(column, direction).flatMap(({ id, inView }) => (inView ? [] : id));
      const traced = columns.map((column) => ({
        ...(ofTable.length > 0 && { column: column.id }),
        upstream: stored(column, 'upstream'),
        downstream: stored(column, 'downstream'),
      }));
      printData(options, ofTable.length > 0 ? traced : traced[0], () =>
        printable(columns.map((column) => formatLineage(graph, column)).join('\n\n---\n\n')),
      );
      for (const guess of new Set(columns.flatMap((column) => guessesAround(graph, column))))
        printError(guess);
    }),
  );
}
