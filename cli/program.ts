import { Command } from 'commander';
import type { Start } from '../local/run-bundle.ts';
import { packageVersion } from '../pipeline/package-file.ts';
import { paramFlags } from '../pipeline/suggested-commands.ts';
import { type CommonOptions, givenParams, targetFlags } from './command.ts';
import { addCommands } from './command-list.ts';
import { aimOutput, setOutputMode } from './display/output.ts';
import { printUsage, runToEnd } from './ending.ts';

export const program = new Command('steplake')
  .description('Bronze, silver and gold pipelines, on AWS Step Functions or on this machine')
  .version(packageVersion())
  .option('-C, --dir <folder>', 'work in this folder')
  .option('--stack <name>', 'work on the pipeline deployed in this stack')
  .option('--stage <name>', 'work on this local pipeline stage, such as dev')
  // So that `query --version 3` is the query's option.
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ writeOut: printUsage })
  .hook('preAction', (_program, command) => setOutputMode(command.optsWithGlobals<CommonOptions>()))
  .hook('preAction', (_program, command) =>
    aimOutput(targetFlags(command) + paramFlags(givenParams(command))),
  );

addCommands(program);

export const start: Start = async (keepCode) => {
  // A reader such as `head` may close the pipe early.
  for (const stream of [process.stdout, process.stderr]) {
    stream.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EPIPE') throw error;
    });
  }

  await runToEnd(() => program.parseAsync());
  keepCode(program.commands.find((one) => one.name() === program.args[0])?.name() ?? 'help');
};
