import { type Command, InvalidArgumentError, Option } from 'commander';
import { diffSelection } from '../../local/preview-pipeline.ts';
import { CHANGED } from '../../pipeline/selectors.ts';
import { type CommonOptions, EXIT, subcommand, toList, toWholeNumber } from '../command.ts';
import { formatDiff } from '../display/diff.ts';
import { diffAsMarkdown } from '../display/diff-markdown.ts';
import { printData, withAimedMessages } from '../display/output.ts';
import { logicalTime, withPreviewTarget } from '../preview-target.ts';

interface Options extends CommonOptions {
  readonly select?: string[];
  readonly exclude?: string[];
  readonly key?: string[];
  readonly samples: number;
  readonly digits?: number;
  readonly asOf?: string;
  readonly showSensitive?: boolean;
  readonly markdown?: boolean;
  readonly exitCode?: boolean;
}

const MOST_SAMPLES = 1000;
const DIGITS_OF_A_DOUBLE = 17;

export function diffCommand(program: Command): void {
  subcommand(
    program,
    'diff',
    'show how your changes would alter the stored tables, and write nothing',
    { takesParams: true },
  )
    .option(
      '--select <entities...>',
      'only these entities, written as for run --select (default: changed+)',
      toList,
    )
    .option('--exclude <entities...>', 'all but these, written as in --select', toList)
    .option(
      '--key <columns...>',
      'match rows by these columns, in each entity that has them',
      toNames,
    )
    .option('--samples <n>', 'the most rows to show of each kind', within(0, MOST_SAMPLES), 5)
    .option(
      '--digits <n>',
      'compare floating-point numbers to this many significant digits',
      within(1, DIGITS_OF_A_DOUBLE),
    )
    .option('--as-of <time>', "the logical time (default: that of each table's last load)")
    .option('--show-sensitive', 'show the values of sensitive columns, also in errors')
    .addOption(new Option('--markdown', 'print a comment for a pull request').conflicts('json'))
    .option('--exit-code', 'exit 1 if anything differs')
    .action((options: Options, command: Command) =>
      withPreviewTarget(command, async (target) => {
        const { select = [`${CHANGED}+`], exclude, key, samples, digits, markdown } = options;
        const asOf = logicalTime(options.asOf);
        const compared = await diffSelection(target, {
          select,
          exclude,
          key,
          samples,
          digits,
          asOf,
          showSensitive: options.showSensitive,
        });
        const report = withAimedMessages(compared);
        printData(options, report, () => (markdown ? diffAsMarkdown : formatDiff)(report));
        const differs = report.entities.some((entity) => entity.differs);
        if (report.failures.length > 0 || (options.exitCode && differs))
          process.exitCode = EXIT.failed;
      }),
    );
}

/** Unlike an entity's name, a column's may have spaces. */
function toNames(text: string, earlier: readonly string[] = []): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.includes('')) throw new InvalidArgumentError('Write it like id or region,day.');
  return [...earlier, ...names];
}

function within(least: number, most: number): (text: string) => number {
  return (text) => {
    const number = toWholeNumber(text);
    if (number >= least && number <= most) return number;
    throw new InvalidArgumentError(`Give a number from ${least} to ${most}.`);
  };
}
