import type { Command } from 'commander';
import type { Initialised, InitOptions } from '../../ops/init/init-project.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, folderOf, subcommand, targetFlags } from '../command.ts';
import { printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';
import { noteLines, withReadingFlags } from '../inferring.ts';

export function initCommand(program: Command): void {
  withReadingFlags(
    subcommand(
      program,
      'init [files...]',
      'write a starter project, with columns inferred from your files',
    ),
  )
    .option('--tutorial', 'also write the sample data of the tutorial')
    .action(async (files: string[], options: CommonOptions & InitOptions, command: Command) => {
      const { initProject } = await import('../../ops/init/init-project.ts');
      const { encoding, header, separator, quote, escape: mark, records, tutorial } = options;
      const given = { encoding, header, separator, quote, escape: mark, records, tutorial };
      const result = await initProject(folderOf(command), files, given);
      const next = `Wrote pipeline.ts. Look over its types, then: steplake run${targetFlags(command)}`;
      printResult(options, result, () => printable([...linesOf(result), next].join('\n')));
    });
}

function linesOf({ entities, skipped }: Initialised): string[] {
  return [
    ...entities.flatMap(({ name, glob, columns, notes, rowsRead, rowsHeld }) => [
      `bronze:${name} reads landing/${glob}, with ${count(columns.length, 'column')}. A trial loaded ${count(rowsRead - rowsHeld, 'row')}.`,
      ...noteLines({ notes, columns }),
    ]),
    ...skipped.map(({ reason }) => `Left out: ${reason}`),
  ];
}
