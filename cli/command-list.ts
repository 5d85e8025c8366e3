// Every command, grouped by task as the help and docs/reference/commands.md list them.

import type { Command } from 'commander';
import { LOCAL_ONLY } from '../pipeline/suggested-commands.ts';
import { refuseStack } from './command.ts';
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
import { addHelp } from './help.ts';

const GROUPS: Readonly<Record<string, readonly ((program: Command) => void)[]>> = {
  'Set up a project': [initCommand, addCommand],
  'Develop and test': [
    checkCommand,
    previewCommand,
    diffCommand,
    graphCommand,
    lineageCommand,
    drillCommand,
  ],
  'Run the pipeline': [runCommand, stopCommand, redriveCommand],
  'Inspect runs and data': [runsCommand, showCommand, logsCommand, queryCommand, uiCommand],
  'Recover from bad data and failures': [
    quarantineCommand,
    skipCommand,
    dlqCommand,
    restoreCommand,
  ],
  'Maintain tables': [maintainCommand, dropCommand, eraseCommand],
  'Work with other systems': [effectsCommand, circuitsCommand, handoffsCommand],
  'Monitor feeds': [healthCommand, sourcesCommand, backfillCommand],
  'Run on your own machines': [engineCommand, enginesCommand],
};

export function addCommands(program: Command): void {
  for (const [heading, commands] of Object.entries(GROUPS)) {
    program.commandsGroup(`${heading}:`);
    for (const register of commands) register(program);
  }
  for (const command of program.commands) {
    if (LOCAL_ONLY.includes(command.name())) refuseStack(command);
    addHelp(command);
  }
  program
    .commandsGroup('Get help:')
    .helpCommand('help [command]', "show a command's options and an example")
    // With every command's arguments beside its name, little room is left for what it does.
    .configureHelp({ subcommandTerm: (command) => command.name() });
}
