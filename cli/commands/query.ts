import { type Command, Option } from 'commander';
import type { QueryResult } from '../../ops/query.ts';
import type { Row } from '../../pipeline/definition.ts';
import { instant } from '../../pipeline/schema/instant.ts';
import { validate } from '../../pipeline/schema/validate.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, subcommand, toWholeNumber, withDeployment } from '../command.ts';
import { printResult } from '../display/output.ts';
import { formatTable } from '../display/table.ts';

export function queryCommand(program: Command): void {
  subcommand(
    program,
    'query <sql>',
    'read the tables: layer.name, quarantine.layer_name and ops.runs',
  )
    .option('--version <n>', 'read this Delta version of the one table in the query', toWholeNumber)
    .addOption(new Option('--at <time>', 'read every table as it stood then').conflicts('version'))
    .action(
      (sql: string, options: CommonOptions & { version?: number; at?: string }, command: Command) =>
        withDeployment(command, async (deployment) => {
          const at =
            options.at === undefined
              ? undefined
              : new Date(validate(instant(), options.at, '--at'));
          const { queryLake } = await import('../../ops/query.ts');
          const result = await queryLake(deployment, sql, { version: options.version, at });
          printResult(options, result.rows, () => formatResult(result));
        }),
    );
}

function formatResult({ columns, rows }: QueryResult): string {
  const table = formatTable(
    columns.map((title) => ({
      title,
      right: rows.some((row) => typeof row[title] === 'number'),
      cell: ({ [title]: value }: Row) =>
        typeof value === 'string' ? value : value === null ? 'NULL' : JSON.stringify(value),
    })),
    rows,
  );
  return `${table}\n(${count(rows.length, 'row')})`;
}
