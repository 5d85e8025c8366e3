import type { Command } from 'commander';
import { previewEntity } from '../../local/preview-pipeline.ts';
import { type CommonOptions, EXIT, subcommand, toWholeNumber } from '../command.ts';
import { printData, withAimedMessages } from '../display/output.ts';
import { formatPreview, formatPreviewFindings } from '../display/preview.ts';
import { logicalTime, withPreviewTarget } from '../preview-target.ts';

interface Options extends CommonOptions {
  readonly limit?: number;
  readonly asOf?: string;
  readonly showSensitive?: boolean;
  readonly exitCode?: boolean;
}

const ROWS_SHOWN = 20;

export function previewCommand(program: Command): void {
  subcommand(
    program,
    'preview <entity>',
    'show the rows that an entity would hold, and write nothing',
    { takesParams: true },
  )
    .option(
      '--limit <n>',
      `the most rows to print (default: ${ROWS_SHOWN}, or all with --json)`,
      toWholeNumber,
    )
    .option('--as-of <time>', 'the logical time (default: now)')
    .option('--show-sensitive', 'show the values of sensitive columns, also in errors')
    .option('--exit-code', 'read all the input, and exit 1 if a run would refuse the rows')
    .action((name: string, options: Options, command: Command) =>
      withPreviewTarget(command, async (target) => {
        const { json, exitCode, limit = json ? undefined : ROWS_SHOWN } = options;
        const built = await previewEntity(target, name, {
          limit,
          pullsAll: exitCode,
          showSensitive: options.showSensitive,
          asOf: logicalTime(options.asOf),
        });
        const preview = withAimedMessages(built);
        printData(options, preview.rows, () => formatPreview(preview));
        // The JSON holds only the rows, and what the rules did must not go unsaid.
        if (json)
          for (const finding of formatPreviewFindings(preview))
            process.stderr.write(`${finding}\n`);
        if (exitCode && preview.refusal !== undefined) process.exitCode = EXIT.failed;
      }),
    );
}
