import { realpathSync, statSync } from 'node:fs';
import { type Command, Option } from 'commander';
import type { Deployment } from '../../ops/deployment.ts';
import type { QueryResult } from '../../ops/query.ts';
import { messageOf } from '../../pipeline/error-record.ts';
import { PipelineConfigurationError } from '../../pipeline/errors.ts';
import type { ExportFormat } from '../../pipeline/export-definition.ts';
import { EXPORT_FORMATS, exportFormatOf } from '../../pipeline/export-formats.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { instant } from '../../pipeline/schema/instant.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { count } from '../../pipeline/text.ts';
import {
  type CommonOptions,
  givenParams,
  subcommand,
  toWholeNumber,
  withDeployment,
} from '../command.ts';
import { printData, printError, printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';
import { formatRows } from '../display/rows.ts';

interface Options extends CommonOptions {
  readonly version?: number;
  readonly at?: string;
  readonly format?: ExportFormat;
  readonly out?: string;
  readonly escapeFormulas: boolean;
}

export function queryCommand(program: Command): void {
  subcommand(
    program,
    'query <sql>',
    'run SQL on the tables and views (layer.name), quarantine.layer_name and ops.runs',
    { takesParams: true },
  )
    .option(
      '--version <n>',
      'read this table version; the query must name one table',
      toWholeNumber,
    )
    .addOption(
      new Option('--at <time>', 'read every table as it was at this time').conflicts('version'),
    )
    .addOption(
      new Option(
        '--format <format>',
        'stream the rows in this format; parquet needs --out',
      ).choices(EXPORT_FORMATS),
    )
    .option('--out <file>', "write the rows to this file, by default in its extension's format")
    .option('--no-escape-formulas', "in CSV, put no ' before text that a spreadsheet would run")
    .action((sql: string, options: Options, command: Command) =>
      withDeployment(command, async (deployment) => {
        const { version, out, escapeFormulas } = options;
        const at =
          options.at === undefined ? undefined : new Date(validate(instant(), options.at, '--at'));
        const format = formatOf(options);
        const [plan, { queryLake, saveQuery, streamQuery }] = await Promise.all([
          planIfSound(deployment),
          import('../../ops/query.ts'),
        ]);
        const context = { version, at, plan, params: givenParams(command) };
        if (!format) {
          const result = await queryLake(deployment, sql, context);
          return printData(options, result.rows, () => formatResult(result));
        }
        const encoded = { ...context, format, escapeFormulas };
        if (out === undefined) return streamQuery(deployment, sql, encoded, process.stdout);
        const rows = await saveQuery(deployment, sql, encoded, replaceable(out));
        printResult(options, { file: out, format, rows }, () =>
          printable(`Wrote ${count(rows, 'row')} to ${out}.`),
        );
      }),
    );
}

/** The stored tables stay readable while the pipeline file is broken or gone. */
async function planIfSound(deployment: Deployment): Promise<Plan | undefined> {
  try {
    return await deployment.plan();
  } catch (error) {
    const [reason] = messageOf(error).split('\n');
    const warning = `warning: the query sees no views and no macros, as the pipeline cannot be read: ${reason}`;
    printError(warning);
    return undefined;
  }
}

/** Undefined for the table, or the one JSON value, that is printed by default. */
function formatOf({ format, out, json }: Options): ExportFormat | undefined {
  const refuse = (problem: string, suggestion: string): never => {
    throw new PipelineConfigurationError(problem, { suggestion });
  };
  if (out !== undefined) {
    return (
      format ??
      exportFormatOf(out) ??
      refuse(`The name ${out} tells no format.`, 'Add --format csv, jsonl or parquet.')
    );
  }
  if (format === 'parquet') refuse('Parquet cannot be printed.', 'Add --out FILE.');
  if (format && json) refuse('--json and --format both say what to print.', 'Give one.');
  return format;
}

/** The file is replaced by a rename, which must hit neither a device nor a link. */
function replaceable(out: string): string {
  const found = statSync(out, { throwIfNoEntry: false });
  if (!out.endsWith('/') && (!found || found.isFile())) return found ? realpathSync(out) : out;
  throw new PipelineConfigurationError(`--out names ${out}, which is no regular file.`, {
    suggestion: 'Name a file, or omit --out to print the rows.',
  });
}

function formatResult({ columns, rows }: QueryResult): string {
  return `${formatRows(columns, rows)}\n(${count(rows.length, 'row')})`;
}
