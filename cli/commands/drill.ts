import type { Command } from 'commander';
import type { DrillReport } from '../../pipeline/drill-report.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import { count } from '../../pipeline/text.ts';
import { runDrill } from '../../simulation/run-drill.ts';
import {
  type CommonOptions,
  EXIT,
  givenParams,
  localDeployment,
  subcommand,
  targetFlags,
  toWholeNumber,
} from '../command.ts';
import { logToStderr, printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';

const DEFAULT_SEEDS = 20;

export function drillCommand(program: Command): void {
  subcommand(
    program,
    'drill',
    'run a temporary copy of the pipeline with injected faults, and compare it with a clean run',
    { takesParams: true },
  )
    .option(
      '--seeds <n>',
      `how many random fault sequences (seeds) to run (default: ${DEFAULT_SEEDS}, or 1 with --seed)`,
      toWholeNumber,
    )
    .option('--seed <s>', 'the first seed (default: 0)', toWholeNumber)
    .option('--quiet', 'print no progress')
    .action(
      async (
        options: CommonOptions & { seeds?: number; seed?: number; quiet?: boolean },
        command: Command,
      ) => {
        const { seed, seeds = seed === undefined ? DEFAULT_SEEDS : 1, quiet } = options;
        if (seeds === 0)
          throw new PipelineConfigurationError('--seeds is 0, which would prove nothing.', {
            suggestion: 'Give 1 or more.',
          });

        const report = await runDrill(
          localDeployment(command).folders,
          { seeds, firstSeed: seed ?? 0, params: givenParams(command) },
          quiet ? () => {} : logToStderr,
        );
        printResult(options, report, () => printable(formatReport(report, targetFlags(command))));
        if (report.mismatches > 0) process.exitCode = EXIT.failed;
      },
    );
}

function formatReport(
  { seeds, faultsInjected, mismatches, nondeterministic, failedSeeds }: DrillReport,
  flags: string,
): string {
  return [
    ...nondeterministic.map(({ entity, reason }) => `${entity} is not deterministic: ${reason}.`),
    ...failedSeeds.flatMap(({ seed, faults, mismatches: found }) => [
      `Seed ${seed} (${faults.join('; ')}):`,
      ...found.map(
        ({ entity, about, expected, found: value }) =>
          `  ${entity} ${about}: ${value}, where a clean run has ${expected}`,
      ),
      `  Replay it with: steplake drill${flags} --seed ${seed}`,
    ]),
    `${count(seeds, 'seed')}, ${count(faultsInjected, 'fault')} injected, ${count(mismatches, 'mismatch', 'mismatches')}.${mismatches === 0 ? ' Every table is as a clean run leaves it.' : ''}`,
  ].join('\n');
}
