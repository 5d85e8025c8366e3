import { Command } from 'commander';
import type { Start } from '../local/run-bundle.ts';
import { packageVersion } from '../pipeline/package-file.ts';
import { paramFlags } from '../pipeline/suggested-commands.ts';
import { type CommonOptions, givenParams, targetFlags } from './command.ts';
import { addCommand } from './commands/add.ts';
import { backfillCommand } from './commands/backfill.ts';
import { checkCommand } from './commands/check.ts';
import { circuitsCommand } from './commands/circuits.ts';
import { diffCommand } from './commands/diff.ts';
import { dlqCommand } from './commands/dlq.ts';
import { drillCommand } from './commands/drill.ts';
import { dropCommand } from './commands/drop.ts';
import { effectsCommand } from './commands/effects.ts';
import { engineCommand } from './commands/engine.ts';
import { enginesCommand } from './commands/engines.ts';
import { eraseCommand } from './commands/erase.ts';
import { graphCommand } from './commands/graph.ts';
import { handoffsCommand } from './commands/handoffs.ts';
import { healthCommand } from './commands/health.ts';
import { initCommand } from './commands/init.ts';
import { lineageCommand } from './commands/lineage.ts';
import { logsCommand } from './commands/logs.ts';
import { maintainCommand } from './commands/maintain.ts';
import { previewCommand } from './commands/preview.ts';
import { quarantineCommand } from './commands/quarantine.ts';
import { queryCommand } from './commands/query.ts';
import { redriveCommand } from './commands/redrive.ts';
import { restoreCommand } from './commands/restore.ts';
import { runCommand } from './commands/run.ts';
import { runsCommand } from './commands/runs.ts';
import { showCommand } from './commands/show.ts';
import { skipCommand } from './commands/skip.ts';
import { sourcesCommand } from './commands/sources.ts';
import { stopCommand } from './commands/stop.ts';
import { uiCommand } from './commands/ui.ts';
import { aimOutput, setOutputMode } from './display/output.ts';
import { printUsage, runToEnd } from './ending.ts';

export const program = new Command('steplake')
  .description('Bronze, silver and gold pipelines, on AWS Step Functions or on this machine')
  .version(packageVersion())
  .option('-C, --dir <folder>', 'work in this folder')
  .option('--stack <name>', 'work on the pipeline deployed in this stack')
  .option('--stage <name>', 'work on this local stage')
  // So that `query --version 3` is the query's option.
  .enablePositionalOptions()
  .exitOverride()
  .configureOutput({ writeOut: printUsage })
  .hook('preAction', (_program, command) => setOutputMode(command.optsWithGlobals<CommonOptions>()))
  .hook('preAction', (_program, command) =>
    aimOutput(targetFlags(command) + paramFlags(givenParams(command))),
  );

const commands = [
  initCommand,
  addCommand,
  runCommand,
  redriveCommand,
  runsCommand,
  showCommand,
  logsCommand,
  stopCommand,
  queryCommand,
  previewCommand,
  diffCommand,
  checkCommand,
  graphCommand,
  lineageCommand,
  skipCommand,
  quarantineCommand,
  restoreCommand,
  dropCommand,
  eraseCommand,
  maintainCommand,
  dlqCommand,
  effectsCommand,
  circuitsCommand,
  handoffsCommand,
  healthCommand,
  sourcesCommand,
  backfillCommand,
  uiCommand,
  engineCommand,
  enginesCommand,
  drillCommand,
];
for (const register of commands) register(program);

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
