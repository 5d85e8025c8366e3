import type { Command } from 'commander';
import { readSecret } from '../../local/environment-secrets.ts';
import { LocalDeployment } from '../../local/local-deployment.ts';
import type { Added } from '../../ops/add/add-entity.ts';
import type { AddOptions } from '../../ops/add/new-entity.ts';
import type { Plan } from '../../pipeline/plan.ts';
import { count } from '../../pipeline/text.ts';
import { type CommonOptions, folderOf, ownFlags, subcommand, targetFlags } from '../command.ts';
import { printResult } from '../display/output.ts';
import { printable } from '../display/printable.ts';
import { noteLines, withReadingFlags } from '../inferring.ts';

export function addCommand(program: Command): void {
  withReadingFlags(
    subcommand(
      program,
      'add <name> [sources...]',
      'add a bronze entity that loads files, a Delta table, a database table or an API',
    ),
  )
    .option('--sheet <name>', 'the sheet to read, in a workbook that has several')
    .option(
      '--secret <variable>',
      'the environment variable that holds the URL (default for a database: DATABASE_URL)',
    )
    .option(
      '--table <name>',
      "the database table, such as public.customers (default: the entity's name)",
    )
    .option(
      '--paginate <type>',
      'how the API pages: link, next, cursor, page, offset or none (default: detected)',
    )
    .option('--bearer <variable>', "the environment variable that holds the API's token")
    .option('--auth-header <name=variable>', 'a header, and the variable that holds its value')
    .option('--basic <user=variable>', 'a user, and the variable that holds the password')
    .action(
      async (
        name: string,
        sources: string[],
        flags: CommonOptions & AddOptions,
        command: Command,
      ) => {
        const options = ownFlags(flags);
        const { addEntity } = await import('../../ops/add/add-entity.ts');
        const added = await addEntity(
          folderOf(command),
          { name, sources, options },
          { compile, readSecret },
        );
        printResult(flags, added, () => printable(linesOf(added, targetFlags(command)).join('\n')));
      },
    );
}

async function compile(entry: string): Promise<Plan> {
  const deployment = new LocalDeployment(entry, {});
  return deployment.plan().finally(() => deployment.close());
}

function linesOf(added: Added, flags: string): string[] {
  const { entity, file, reads, columns, toAdd } = added;
  return [
    `${entity} reads ${reads}, with ${count(columns.length, 'column')}.`,
    ...noteLines(added),
    ...(toAdd
      ? [
          `Wrote ${file}, but left pipeline.ts as it is. ${toAdd.because}`,
          'Add these to it yourself:',
          `  ${toAdd.importLine}`,
          `  bronze: { ${toAdd.entry} }`,
          ...(toAdd.secrets.length > 0 ? [`  secrets: [${toAdd.secrets.join(', ')}]`] : []),
        ]
      : [`Wrote ${file}, and named it in pipeline.ts.`]),
    `Look over its types, then: steplake run${flags} --select ${entity}`,
  ];
}
