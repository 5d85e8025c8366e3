// What the commands that infer columns share.

import type { Command } from 'commander';
import type { Described } from '../ops/init/starter-files.ts';

export function withReadingFlags(command: Command): Command {
  return command
    .option('--encoding <name>', "the files' encoding, such as windows-1252 (default: utf-8)")
    .option('--header', 'take the first full line as the header, whatever it looks like')
    .option('--no-header', 'take every line as data')
    .option(
      '--separator <character>',
      'the character between CSV values (default: comma, semicolon, tab or bar)',
    )
    .option('--quote <character>', 'the character around CSV values (default: ")')
    .option('--no-quote', 'read quotes as plain text')
    .option('--escape <character>', 'the character before a quote inside a CSV value, such as \\')
    .option('--records <path>', 'the path to the records in a JSON document, such as data');
}

export function noteLines({ notes, columns }: Pick<Described, 'notes' | 'columns'>): string[] {
  return [
    ...notes.map((note) => `  ${note}`),
    ...columns.flatMap(({ name, needs, staysText }) => {
      if (needs) return `  ${name} stays text until you set ${needs}.`;
      return staysText ? `  ${name} stays text, as ${staysText}.` : [];
    }),
  ];
}
