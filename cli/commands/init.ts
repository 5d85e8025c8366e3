import type { Command } from 'commander';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, folderOf, subcommand, targetFlags } from '../command.ts';
import { printable, printResult } from '../display/output.ts';

export function initCommand(program: Command): void {
  subcommand(
    program,
    'init [files...]',
    'write a starter project, with columns inferred from your files',
  )
    .option('--encoding <name>', 'of the files, such as windows-1252 (default: utf-8)')
    .action(
      async (files: string[], options: CommonOptions & { encoding?: string }, command: Command) => {
        if (options.stack)
          throw new PipelineConfigurationError('init writes files here, so it takes no --stack.');
        const { initProject } = await import('../../ops/init/init-project.ts');
        const entities = await initProject(folderOf(command), files, options.encoding);
        const lines = entities.flatMap(({ name, glob, columns }) => [
          `bronze:${name} reads landing/${glob}, with ${count(columns.length, 'column')}.`,
          ...columns
            .filter(({ needs }) => needs)
            .map(({ name, needs }) => `  ${name} stays text until you set ${needs}.`),
        ]);
        const next = `Wrote pipeline.ts. Look over its types, then: steplake run${targetFlags(command)}`;
        printResult(options, { entities }, () => printable([...lines, next].join('\n')));
      },
    );
}
